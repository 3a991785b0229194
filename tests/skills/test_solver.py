"""The solver against brute force, on a catalog that is a dictionary."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from resolver.problems import Position, SendlockError
from resolver.skills.solver import Need, solve
from resolver.skills.sources import parse_source

NAMES = "abcd"
TAGS = ["v3.0.0", "v2.0.0", "v1.0.0"]
ADMITTED = {
    "*": TAGS,
    ">=2": TAGS[:2],
    "<3": TAGS[1:],
    "^1": TAGS[2:],
    "^1 || ^3": [TAGS[0], TAGS[2]],
    "v2.0.0": [TAGS[1]],
}


def needs(names, **sizes):
    return st.dictionaries(st.sampled_from(names), st.sampled_from(list(ADMITTED)), **sizes) if names else st.just({})


graphs = st.fixed_dictionaries(
    {(name, tag): needs(NAMES[place + 1 :]) for place, name in enumerate(NAMES) for tag in TAGS}
)


def as_needs(versions):
    return [Need(parse_source(f"acme/kit/{name}@{span}", None), Position("x")) for name, span in versions.items()]


class Catalog:
    def __init__(self, graph, lock):
        self.graph, self.lock = graph, lock

    def locked(self, item):
        return self.lock.get(item.path)

    def tags(self, need):
        return TAGS

    def needs(self, choice, via):
        return as_needs(self.graph[choice.source.item.path, choice.source.version])

    def prepare(self, **hints):
        pass


def solutions(graph, roots):
    for tags in product(TAGS, repeat=len(NAMES)):
        everything = dict(zip(NAMES, tags, strict=True))
        wanted, reached = list(roots.items()), {}
        for name, span in wanted:
            if everything[name] not in ADMITTED[span]:
                break
            reached[name] = everything[name]
            wanted += graph[name, everything[name]].items()
        else:
            yield reached


def solved(graph, roots, lock):
    try:
        return {
            item.path: choice.source.version for item, choice in solve(as_needs(roots), Catalog(graph, lock)).items()
        }
    except SendlockError as failure:
        assert failure.problems
        return None


@settings(max_examples=12 * settings().max_examples)
@given(graphs, needs(NAMES, min_size=1), st.dictionaries(st.sampled_from(NAMES), st.sampled_from(TAGS)))
def test_the_solver_agrees_with_brute_force_and_keeps_a_lock_that_fits(graph, roots, lock):
    possible = list(solutions(graph, roots))
    assert solved(graph, roots, lock) in (possible or [None])
    for solution in possible[:: len(possible) // 3 + 1]:
        assert solved(graph, roots, solution) == solution


def test_a_clash_at_the_end_of_a_long_chain_is_solved():
    graph = {(f"s{number}", tag): {f"s{number + 1}": "*"} for number in range(300) for tag in TAGS}
    graph |= {("s300", tag): {"a": "^1"} for tag in TAGS} | {("a", tag): {} for tag in TAGS}
    assert solved(graph, {"s0": "*", "a": "*"}, {}) == {"a": "v1.0.0"} | {
        f"s{number}": TAGS[0] for number in range(301)
    }
