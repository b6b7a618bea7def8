"""Masking in the launcher: one more state of a finding, and a row for every dotenv file."""

from tests.support.launcher import launching


async def states_on_cycling(user, presses):
    states = []
    for _ in range(presses):
        before = user.command
        await user.press("space")
        await user.until(lambda before=before: user.command != before)
        await user.settled()
        states.append(user.launcher.panes.secrets.selected.treatment)
    return states


async def test_space_masks_a_file_and_the_summary_names_its_masked_keys(shop, one_machine):
    many = "".join(f"DISPLAY_NAME_OF_THE_WAREHOUSE_IN_DISTRICT_{n}=ada\n" for n in range(9))
    one_machine.write(shop / ".env.local", f"PORT=3000\nOWNER=ada\n{many}")
    async with launching(shop) as user:
        await user.settled()
        first = user.command
        await user.see("plain")
        await user.press("2")
        assert await states_on_cycling(user, 3) == ["shown", "watched", "masked"]
        await user.see("MASKED", ".env: PAYMENTS_API_KEY")
        await user.see("probes of a real box agree")
        assert await states_on_cycling(user, 1) == ["hidden"]
        await user.press("down")
        assert await states_on_cycling(user, 1) == ["masked"]
        await user.see(".env.local: OWNER, DISPLAY_NAME")
        await user.see("7 more. Press i")
        await user.see(".env.local", "masked masked")
        await user.press("i")
        await user.see("DISTRICT_8")
        assert "--mask /workspace/.env.local" in user.command
        assert await states_on_cycling(user, 2) == ["hidden", "plain"]
        assert user.command == first
