"""Three-way merge of parsed configuration files: an old template, a new template and the user's copy."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from scenetree.config.yaml_text import format_value

MISSING: Any = object()


@dataclass
class Merger:
    """Applies the differences between two templates to the user's values. The user's side wins a conflict.

    Attributes:
        merge_lists: Merge lists by item, as for a stage's `deps`, instead of treating each as one value.
        changes: A description of each change made so far.
        conflicts: A description of each change that was skipped because the user edited the same value.
    """

    merge_lists: bool
    changes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)

    def merge_values(self, base: Any, template: Any, user: Any, location: str = "") -> Any:
        """Return `user` with the changes from `base` to `template`.

        MISSING stands for an absent value, in the result too. `location` is the value's name in messages.
        """
        if template in (base, user):
            return user
        if isinstance(template, dict) and isinstance(user, dict):
            return self._merge_mappings(base if isinstance(base, dict) else {}, template, user, location)
        if self.merge_lists and isinstance(template, list) and isinstance(user, list):
            base_items = _index_items(base if isinstance(base, list) else [])
            items = self._merge_mappings(
                base_items, _index_items(template), _index_items(user), location, is_list=True
            )
            return list(items.values())
        if user != base:
            self.conflicts.append(
                f"{location} keeps your edit ({_describe(user)}); in this release it is {_describe(template)}"
            )
            return user
        if template is MISSING:
            self.changes.append(f"removed {location}")
        elif user is MISSING:
            self.changes.append(f"added {location}")
        else:
            self.changes.append(f"changed {location} to {_describe(template)}")
        return template

    def _merge_mappings(
        self,
        base: Mapping[Any, Any],
        template: Mapping[Any, Any],
        user: Mapping[Any, Any],
        location: str,
        is_list: bool = False,
    ) -> dict[Any, Any]:
        keys, index = list(user), 0
        for key in template:  # a new key goes after its predecessor in the template
            if key not in user:
                keys.insert(index, key)
            index = keys.index(key) + 1
        merged = {}
        for key in keys:
            key_location = f"{location}[{key[0]}]" if is_list else f"{location}.{key}".removeprefix(".")
            value = self.merge_values(
                base.get(key, MISSING), template.get(key, MISSING), user.get(key, MISSING), key_location
            )
            if value is not MISSING:
                merged[key] = value
        return merged


def _index_items(items: list[Any]) -> dict[tuple[Hashable, int], Any]:
    """Key each item by its name and occurrence number. The name of `{path: options}` is its path."""
    indexed, counts = {}, dict[Hashable, int]()
    for item in items:
        name = next(iter(item), "") if isinstance(item, dict) else str(item)
        counts[name] = counts.get(name, 0) + 1
        indexed[name, counts[name]] = item
    return indexed


def _describe(value: Any) -> str:
    return "absent" if value is MISSING else format_value(value)
