"""Reading a small YAML file of keys, such as a policy or an engine file."""

from pathlib import Path
from typing import Any

from casemill.lib.errors import BadInput


def read_keys(path: Path, what: str, example: str, as_typed: tuple[str, ...] = ()) -> dict[str, Any]:
    """The values of `as_typed` stay text, where YAML would read 3.10 as 3.1 and 2024-05-13 as a date."""
    import yaml

    try:
        content = path.read_bytes()
        tree, keys = yaml.compose(content, yaml.SafeLoader), yaml.safe_load(content)
    except OSError as error:
        raise BadInput(f"Cannot read the {what} {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else path
        raise BadInput(
            f"{place} is not valid YAML. Write lines such as `{example}`, in UTF-8 and with plain spaces: "
            "no tabs, no-break spaces or code fences."
        ) from error
    if tree is None or not isinstance(keys, dict):
        raise BadInput(f"{path} holds no {what}. Write one key on each line, such as `{example}`.")
    # YAML would keep the last of two values, and a key left blank would switch its setting off.
    mappings = [tree]
    for mapping in mappings:
        mappings += [v for _, v in mapping.value if isinstance(v, yaml.MappingNode) and v not in mappings]
        seen = set()
        for key, value in mapping.value:
            if key.value in seen or (value.value == "" and not value.style):
                problem = "is given twice" if key.value in seen else "has no value"
                raise BadInput(f"{path}, line {key.start_mark.line + 1}: {key.value} {problem}.")
            seen.add(key.value)
    return keys | {
        k.value: v.value for k, v in tree.value if k.value in as_typed and isinstance(v.value, str)
    }
