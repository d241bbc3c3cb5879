from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    claim: str
    is_broken: bool
    saw_enough: bool  # A claim that was never put to the test has not passed.
    figures: str

    @property
    def result(self) -> str:
        return "FAILED" if self.is_broken else "ok" if self.saw_enough else "SAW TOO LITTLE"
