"""Turns the text of one profile file into a `Profile`, and back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from claude_box.config import injections, values
from claude_box.config.document import Node, naming_causes, parse
from claude_box.config.settings import SETTINGS, Setting, Shape
from claude_box.config.values import Value, member_of
from claude_box.policy.profile import Access, Label, MountRequest, PathRule, Profile

VERSION = 1

_BY_KEY = {setting.key: setting for setting in SETTINGS}
_TOP_KEYS = ("version", "extends", *dict.fromkeys(key.partition(".")[0] for key in _BY_KEY))


@dataclass(frozen=True)
class Layer:
    """One file's own settings."""

    profile: Profile = field(default_factory=Profile)
    extends: str | None = None
    extends_at: Node | None = field(default=None, compare=False)


def read_layer(text: str, file: Path) -> Layer:
    with naming_causes(text, file):
        root = parse(text, file)
        return Layer() if root is None else _layer(root)


def _layer(root: Node) -> Layer:
    # Before the keys are checked: a newer version is why some of them would be unknown.
    if (version := root.pairs(values.TEXT).get("version")) and not version.is_null:
        version.read(Value(_check_version))
    top = root.fields(_TOP_KEYS, _BY_KEY)
    top.pop("version", None)
    extends = top.pop("extends", None)
    nodes: dict[str, Node] = {}
    for name, node in top.items():
        nodes |= {name: node} if name in _BY_KEY else _section(name, node)
    given = {_BY_KEY[key].field: _read(_BY_KEY[key], node) for key, node in nodes.items()}
    return Layer(Profile(**given), extends.read(values.WORD) if extends else None, extends)


def _check_version(text: str) -> None:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= 1):
        raise ValueError(f"'{text}' is not a version; write version: {VERSION}")
    if int(text) > VERSION:
        raise ValueError(f"{text} is newer than this claude-box reads ({VERSION}); upgrade it")


def _section(name: str, node: Node) -> dict[str, Node]:
    if name == "workspace" and not node.is_map:
        return {"workspace.path": node}
    known = [key.removeprefix(f"{name}.") for key in _BY_KEY if key.startswith(f"{name}.")]
    if not node.is_map:
        raise node.error(f"expected a map with any of {', '.join(known)}")
    return {f"{name}.{key}": child for key, child in node.fields(known, _BY_KEY).items()}


def _read(setting: Setting, node: Node) -> Any:
    match setting.shape:
        case Shape.ONE:
            return node.read(setting.value)
        case Shape.LIST if setting.value is values.INJECTION:
            return tuple(map(injections.read, node.items()))
        case Shape.LIST:
            return tuple(item.read(setting.value) for item in node.items())
        case Shape.MAP:
            return {
                name: None if child.is_null and setting.bare else child.read(setting.value)
                for name, child in node.pairs(setting.name).items()
            }
        case Shape.JSON:
            return {name: child.json() for name, child in node.pairs(setting.name).items()}
        case Shape.MOUNTS:
            return tuple(map(_mount, node.items()))
        case Shape.PATHS:
            return tuple(map(_path_rule, node.items()))


def _entry(node: Node, **kinds: Value) -> dict[str, Any]:
    """Reads an item of `mounts` or `paths`: a map, or its path alone."""
    nodes = node.fields(kinds) if node.is_map else {"path": node}
    if "path" not in nodes or node.is_null:
        raise node.error("path is missing")
    return {name: child.read(kinds[name]) for name, child in nodes.items()}


def _mount(node: Node) -> MountRequest:
    entry = _entry(node, path=values.HOST_PATH, mode=values.MODE, name=values.MOUNT_NAME)
    return MountRequest(entry["path"], entry.get("mode", False), entry.get("name"))


def _path_rule(node: Node) -> PathRule:
    entry = _entry(
        node,
        path=values.PATTERN,
        access=member_of(Access),
        label=member_of(Label),
        show=values.SWITCH,
    )
    rule = PathRule(entry.pop("path"), **entry)
    if not (rule.access or rule.label or rule.show):
        raise node.error(f"say what holds for {rule.pattern}: access, label or show")
    if rule.label and rule.access in (Access.WRITE, Access.MASK, Access.HIDE):
        raise node.error(f"a labelled path is read-only, so its access cannot be {rule.access}")
    if rule.show and rule.access in (Access.MASK, Access.HIDE):
        raise node.error("a path cannot be both shown and hidden or masked")
    return rule


def write_layer(layer: Layer) -> str:
    return to_yaml(as_document(layer))


def to_yaml(value: object, *, on_one_line: bool = False) -> str:
    if on_one_line:  # In brackets, so that a scalar is quoted as it must be between them.
        return _dump([value], default_flow_style=True, width=1 << 30).strip()[1:-1]
    return _dump(value, width=100)


def _dump(value: object, **layout: Any) -> str:
    return str(yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **layout))


def as_document(layer: Layer) -> dict[str, Any]:
    document: dict[str, Any] = {"version": VERSION}
    if layer.extends:
        document["extends"] = layer.extends
    for setting in SETTINGS:
        given = getattr(layer.profile, setting.field)
        if given not in (None, (), {}):
            section, _, key = setting.key.rpartition(".")
            (document.setdefault(section, {}) if section else document)[key] = _write(
                setting, given
            )
    return document


def _write(setting: Setting, given: Any) -> object:
    match setting.shape:
        case Shape.ONE:
            return _scalar(setting.value, given)
        case Shape.LIST if setting.value is values.INJECTION:
            return list(map(injections.write, given))
        case Shape.LIST:
            return [_scalar(setting.value, item) for item in given]
        case Shape.MAP:
            return {name: _scalar(setting.value, item) for name, item in given.items()}
        case Shape.JSON:
            return dict(given)
        case Shape.MOUNTS:
            return [
                _given(path=_home(m.path), mode=values.MODE.spell(m.writable), name=m.name)
                for m in given
            ]
        case Shape.PATHS:
            return [
                _given(path=rule.pattern, access=rule.access, label=rule.label, show=rule.show)
                for rule in given
            ]


def _scalar(value: Value, given: Any) -> object:
    if given is None:
        return None
    if value is values.HOST_PATH:
        return _home(given)
    text = value.spell(given)
    if text in ("true", "false") and text in value.choices:
        return text == "true"
    return given if isinstance(given, int) and text == str(given) else text


def _given(**entry: object) -> dict[str, object]:
    return {name: item if item is True else str(item) for name, item in entry.items() if item}


def _home(path: Path) -> str:
    """Spells the home folder as `~`, so that a profile can be carried to another account."""
    home = Path.home()
    return f"~/{path.relative_to(home)}" if home in path.parents else str(path)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        # Outside double quotes, YAML folds some Unicode line breaks into spaces.
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')
