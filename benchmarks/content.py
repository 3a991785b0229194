"""Seeded filler for generated repositories."""

import random
from collections.abc import Sequence

from tests.support import Executable, skill
from tests.support.commit import Content

VOCABULARY = "read each change then note any risk to its owner before we merge or ask".split()  # noqa: SIM905
BYTES_PER_WORD = sum(len(word) + 1 for word in VOCABULARY) / len(VOCABULARY)


class Writer(random.Random):
    def prose(self, size: int) -> str:
        """About `size` bytes of text."""
        return " ".join(self.choices(VOCABULARY, k=round(size / BYTES_PER_WORD))) + "\n"

    def skill(self, name: str, dependencies: Sequence[str] = (), references: int | None = None) -> dict[str, Content]:
        """The files of `skills/NAME`: a SKILL.md, a script and, by default, up to six references."""
        references = self.randint(0, 6) if references is None else references
        return {
            f"skills/{name}/SKILL.md": skill(name, self.prose(3400), dependencies=list(dependencies)),
            f"skills/{name}/scripts/run.sh": Executable(self.prose(1150)),
            **{f"skills/{name}/references/{number}.md": self.prose(2850) for number in range(references)},
        }
