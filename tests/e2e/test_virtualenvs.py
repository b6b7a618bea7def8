"""A virtualenv that a box makes at /workspace works on the host."""

SETUP = """from setuptools import setup
setup(name="till", package_dir={"": "src"}, py_modules=["till"],
      entry_points={"console_scripts": ["till = till:ring"]})
"""


def test_an_editable_install_works_on_the_host_and_in_the_next_box(one_machine):
    machine, old = one_machine, "#!/workspace/other/bin/python\n"
    files = {"setup.py": SETUP, "src/till.py": "def ring():\n    print(__file__)\n"}
    shop = machine.folder("shop", files | {"other/pyvenv.cfg": "", "other/bin/old": old})
    outside = machine.write("outside", old)
    script = f"""set -e
        python3 -m venv .venv; ln -s {outside} .venv/bin/link
        .venv/bin/pip install -q --no-index --no-build-isolation -e .; .venv/bin/till
    """
    done = machine.run(shop, "--exec", script)
    assert done.stdout == "/workspace/src/till.py\n", done.stderr
    use = ". .venv/bin/activate; till"
    assert machine.shell(use, cwd=shop).stdout == f"{shop}/src/till.py\n"
    assert machine.run(shop, "--exec", use).stdout == f"{shop}/src/till.py\n"
    assert (shop / "other/bin/old").read_text() == outside.read_text() == old


def test_one_that_cannot_be_given_its_host_path_is_named(one_machine):
    done = one_machine.run(
        one_machine.folder("my shop"), "--exec", "python3 -m venv --without-pip v"
    )
    assert "my shop/v names paths that only a box has" in done.stderr
