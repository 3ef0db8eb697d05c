"""Checks `gov solve` against two planning tools, on seeded random playbooks.

    pip install -r tests/planners/requirements.txt
    python tests/planners/compare.py target/debug/gov

For each playbook, `gov` exports PDDL. The plan must pass the validator of unified-planning and be as
long as that of `pyperplan -s astar -H lmcut`, and the two planners must agree on whether there is one.
The waves are also played through here, on the playbook itself, which does not rely on the export.
"""

# Neither planner publishes its types.
# mypy: disable-error-code="import-untyped"

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pyperplan.planner import HEURISTICS, SEARCHES, search_plan
from unified_planning.engines import SequentialPlanValidator, ValidationResultStatus
from unified_planning.io import PDDLReader

Atom = tuple[str, ...]
NO_PLAN = 120

# Names that PDDL would confuse or refuse.
OBJECTS = [
    "src/a.py",
    "src/A.py",
    "src_a_py",
    "my file (1).txt",
    "$HOME",
    "42",
    "and",
    "größe",
]
PREDICATES = [
    "ok",
    "OK",
    "when",
    "at",
    "built",
    "built.x",
    "built_x",
    "act0",
    "object",
    "p9",
]


@dataclass
class Action:
    name: str
    needs: list[Atom]
    gives: list[Atom]
    removes: list[Atom]

    def parameters(self) -> list[str]:
        return list(dict.fromkeys(t for need in self.needs for t in need[1:] if t.startswith("?")))

    def ground(self, values: list[str]) -> list[set[Atom]]:
        binding = dict(zip(self.parameters(), values, strict=True))
        lists = self.needs, self.gives, self.removes
        return [{tuple(binding.get(t, t) for t in atom) for atom in atoms} for atoms in lists]


@dataclass
class Playbook:
    facts: set[Atom]
    goal: set[Atom]
    actions: list[Action]

    def toml(self) -> str:
        def strings(atoms: list[Atom]) -> str:
            texts = [f"{a[0]}({', '.join(a[1:])})" if a[1:] else a[0] for a in atoms]
            return json.dumps(texts, ensure_ascii=False)

        text = f"facts = {strings(sorted(self.facts))}\n"
        text += f"[goal]\nachieve = {strings(sorted(self.goal))}\n"
        for action in self.actions:
            text += f'[[action]]\nname = "{action.name}"\nneeds = {strings(action.needs)}\n'
            text += f'gives = {strings(action.gives)}\nremoves = {strings(action.removes)}\nrun = "true"\n'
        return text

    def is_solved_by(self, labels: list[str]) -> bool:
        state = set(self.facts)
        for label in labels:
            name, _, inside = label.partition("(")
            action = next(action for action in self.actions if action.name == name)
            needs, gives, removes = action.ground(inside[:-1].split(", ") if inside else [])
            if not needs <= state:
                return False
            state = (state - removes) | gives
        return self.goal <= state


def tangle(rng: random.Random) -> Playbook:
    """Actions with no sense to them, in layers so that plans have some length."""
    objects = rng.sample(OBJECTS, rng.randint(2, 3))
    predicates = [(name, rng.choice([0, 1, 1, 2])) for name in rng.sample(PREDICATES, 7)]

    def atom(among: list[tuple[str, int]], terms: list[str]) -> Atom:
        name, arity = rng.choice(among)
        return (name, *rng.choices(terms, k=arity))

    actions = []
    for number in range(rng.randint(7, 12)):
        layer = 1 + number % 6
        below = predicates[max(0, layer - 2) : layer]
        needs = [atom(below, ["?x", "?X"] * 3 + objects[:1]) for _ in range(rng.randint(1, 2))]
        action = Action(f"act{number}", needs, [], [])
        terms = action.parameters() * 4 + objects
        action.gives = [
            atom([predicates[layer]], terms),
            atom(predicates[:layer], terms),
        ]
        action.removes = [atom(predicates, terms) for _ in range(rng.randint(0, 2))]
        actions.append(action)
    facts = {atom(predicates[:2], objects) for _ in range(6)}
    return Playbook(facts, {atom(predicates[3:], objects) for _ in range(3)}, actions)


def deliveries(rng: random.Random) -> Playbook:
    """One carrier on one-way roads: actions undo each other, and some states are dead ends."""
    places = rng.sample(OBJECTS, rng.randint(3, 5))
    parcels = [f"parcel{number}" for number in range(rng.randint(1, 3))]
    facts: set[Atom] = {
        ("road", a, b) for a in places for b in places if a != b and rng.random() < 0.5
    }
    facts |= {("at", places[0]), ("free",)} | {("in", p, rng.choice(places)) for p in parcels}
    here, lies, held = ("at", "?a"), ("in", "?p", "?a"), ("held", "?p")
    actions = [
        Action("move", [here, ("road", "?a", "?b")], [("at", "?b")], [here]),
        Action("take", [here, lies, ("free",)], [held], [lies, ("free",)]),
        Action("drop", [here, held], [lies, ("free",)], [held]),
    ]
    return Playbook(facts, {("in", p, rng.choice(places)) for p in parcels}, actions)


def check(gov: Path, playbook: Playbook, folder: Path) -> int | None:
    """The length of the plan, or None if there is none."""
    work, out = folder / "work", folder / "pddl"
    work.mkdir()
    (work / "playbook.toml").write_text(playbook.toml(), encoding="utf-8")
    ran = subprocess.run(
        [gov, "solve", "playbook.toml", "--dry-run", "--json", "--pddl", out],
        cwd=work,
        env={
            "HOME": str(folder),
            "GOV_DIR": str(folder / "state"),
            "PATH": "/usr/bin:/bin",
        },
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert ran.returncode in (0, NO_PLAN), ran.stderr
    domain, problem = str(out / "domain.pddl"), str(out / "problem.pddl")
    theirs = search_plan(domain, problem, SEARCHES["astar"], HEURISTICS["lmcut"])
    assert (theirs is None) == (ran.returncode == NO_PLAN), f"pyperplan: {theirs}\n{ran.stderr}"
    if theirs is None:
        assert "no plan exists" in ran.stderr, ran.stderr
        return None

    reader = PDDLReader()
    task = reader.parse_problem(domain, problem)
    plan = reader.parse_plan(task, str(out / "plan.txt"))
    verdict = SequentialPlanValidator().validate(task, plan)
    assert verdict.status == ValidationResultStatus.VALID, verdict
    assert len(plan.actions) == len(theirs), f"ours: {plan}\npyperplan: {theirs}"

    result = json.loads(ran.stdout)
    assert result["shortest"]
    for step in (1, -1):
        labels = [label for wave in result["execute"] for label in wave[::step]]
        assert len(labels) == len(theirs) and playbook.is_solved_by(labels), labels
    return len(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gov", type=Path)
    parser.add_argument("--problems", type=int, default=500)
    args = parser.parse_args()
    lengths: Counter[int | None] = Counter()
    for seed in range(args.problems):
        playbook = (deliveries if seed % 3 == 0 else tangle)(random.Random(seed))
        with tempfile.TemporaryDirectory() as folder:
            try:
                lengths[check(args.gov.resolve(), playbook, Path(folder))] += 1
            except Exception:
                print(f"seed {seed}:\n{playbook.toml()}", file=sys.stderr)
                raise
    none = lengths.pop(None, 0)
    longest = max(length or 0 for length in lengths)
    print(f"agreed on {lengths.total()} plans, of up to {longest} actions, and {none} with no plan")


if __name__ == "__main__":
    main()
