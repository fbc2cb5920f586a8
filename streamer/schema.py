"""Typed options that come from users, through YAML or keywords, with one-line errors."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from streamer.errors import UsageError
from streamer.text import looks_like_address, quoted, without_passwords


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def from_yaml(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path, key_lines(path))

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: object = None, lines: Mapping[Any, int] = {}) -> Self:
        """Validate `values`. An error names `origin`, the file they came from, and the key's line in it."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            nearest = difflib.get_close_matches(key, cls.model_fields, n=1)
            problem = f"unknown setting {quoted(key)}" + (
                f"; did you mean {nearest[0]!r}?" if nearest else ""
            )
        elif first["type"] == "missing":
            problem = f"{key} is missing"
        else:
            problem = f"{first['msg'].removeprefix('Value error, ')}, not {quoted(first['input'])}"
            problem = problem if looks_like_address(key) else f"{key}: {problem}"
        if first["loc"] and first["loc"][0] in lines:
            origin = f"{origin}, line {lines[first['loc'][0]]}"
        raise UsageError(f"{origin}: {problem}" if origin else problem)


class _Loader(yaml.SafeLoader):
    """PyYAML would let the last of two equal keys win, and read 020 as 16 and the key `no` as False."""

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        return int(node.value) if node.value.isdecimal() else self.construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                problem = f"{quoted(key.value)} is set twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def from_home(text: str) -> str:
    """No shell has seen a ~ in YAML, in Python or after an option's equals sign."""
    return f"{Path.home()}{text[1:]}" if text.startswith(("~/", "~\\")) else text


def find_file(name: str | Path, shipped: Path, suffix: str, kind: str) -> Path:
    """The file that a user means by `name`: one of those in the folder `shipped`, or a path."""
    known = {path.stem: path for path in sorted(shipped.glob(f"*{suffix}"))}
    path = known.get(str(name), Path(from_home(str(name))))
    if not path.is_file():
        raise UsageError(f"unknown {kind} {quoted(str(name))}: give a file, or one of {', '.join(known)}")
    return path


def key_lines(path: Path, *within: str) -> dict[str, int]:
    """The line of each key, at the top of a file that `read_yaml` accepts or under the keys `within`."""

    def pairs(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
        return node.value if isinstance(node, yaml.MappingNode) else []

    node = yaml.compose(path.read_bytes(), _Loader)
    for name in within:
        node = next((value for key, value in pairs(node) if key.value == name), None)
    return {key.value: key.start_mark.line + 1 for key, _ in pairs(node)}


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "this is not valid YAML" if looks_like_address(error.problem) else error.problem
        raise UsageError(f"{path}{line}: {problem}") from None
    except yaml.YAMLError:
        raise UsageError(f"{path} is not UTF-8 text") from None
    except ValueError as error:
        raise UsageError(f"{path}: {without_passwords(str(error))}") from None
    if not isinstance(values, dict | None):
        raise UsageError(f"{path} should hold lines of the form 'name: value'")
    return values or {}
