from typing import TYPE_CHECKING, Literal

from engine.methods import REGISTRY
from engine.settings_section import Section, define_setting

SELECTABLE_METHODS = tuple(name for name, entry in REGISTRY.items() if entry.is_selectable)
if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[SELECTABLE_METHODS]


class SearchSettings(Section):
    heading = "Search"

    order: int = define_setting(
        2,
        "Largest set",
        "2 looks at pairs, 3 adds triples, and so on. Sets of four and five get a score but no test.",
        ge=2,
        le=5,
    )
    between: tuple[str, ...] = define_setting(
        (), "Between", "Only pairs with one member among these features, groups or blocks."
    )
    against: tuple[str, ...] = define_setting(
        (), "And", "The features, groups or blocks that the other member must come from."
    )
    involving: str | None = define_setting(
        None, "Involving", "Only pairs that include this feature, or a member of this group."
    )
    pairs: tuple[tuple[str, str], ...] = define_setting(
        (), "Named pairs", "Only these pairs, named before seeing results."
    )
    group_tests: bool = define_setting(
        True,
        "Group tests",
        "The evidence test also tests groups of features against each other, such as a bacterial family against a "
        "class of nutrients. Features without a group are clustered by correlation.",
        advanced=True,
    )


class RunSettings(Section):
    heading = "Run"

    methods: tuple[MethodName, ...] = define_setting(
        SELECTABLE_METHODS,
        "Methods",
        " ".join(REGISTRY[name].help for name in SELECTABLE_METHODS),
        advanced=True,
        min_length=1,
    )
    seed: int = define_setting(0, "Seed", "The same seed repeats a result exactly.", advanced=True, ge=0, le=2**31 - 1)
    threads: int | None = define_setting(
        None,
        "Threads",
        "How many cores to use; all if not given. Results do not change.",
        advanced=True,
        effect="none",
        ge=1,
        le=256,
    )
