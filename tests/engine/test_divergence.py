"""Random nested control flow, against a model that runs whole sets of lanes through the syntax tree."""

import random
from dataclasses import dataclass, field

import numpy as np
import pytest
from programs import kernels

pytestmark = pytest.mark.full

THREADS, LOG = 45, 4096


class Generator:
    """A statement is a tuple. A choice depends on the thread and on how many probes it has passed."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = []

    def salt(self):
        return self.random.randrange(1, 1 << 20)

    def block(self, depth, jumps):
        return [self.statement(depth, jumps) for _ in range(self.random.randint(1, 3))] + [("probe",)]

    def statement(self, depth, jumps):
        nesting = ["if", "or", "for", "while", "do", "switch", "call"] if depth > 0 else []
        match self.random.choice([*nesting, "probe", "jump"]):
            case "if" | "or" as kind:
                return kind, self.salt(), self.block(depth - 1, jumps), self.block(depth - 1, jumps)
            case "for" | "while" | "do" as kind:
                return kind, self.salt(), self.block(depth - 1, ["return", "break", "continue"])
            case "switch":
                cases = [(self.block(depth - 1, [*jumps, "break"]), self.random.random() < 0.6) for _ in range(3)]
                return "switch", self.salt(), cases
            case "call":
                if not self.functions or self.random.random() < 0.5:
                    self.functions.append(self.block(min(depth - 1, 1), ["return"]))
                return "call", self.random.randrange(len(self.functions))
            case "jump":
                return "jump", self.salt(), self.random.choice(jumps)
        return ("probe",)


def source_of(block):
    text = ""
    for kind, *parts in block:
        match kind:
            case "probe":
                text += "log[count++] = asc_activemask();"
            case "jump":
                text += f"if (pick({parts[0]}, count, 4) == 0) {{ log[count++] = asc_activemask(); {parts[1]}; }}"
            case "if" | "or":
                second = f" || pick({parts[0] + 1}, count, 2)" if kind == "or" else ""
                text += (
                    f"if (pick({parts[0]}, count, 2){second}) {{{source_of(parts[1])}}} else {{{source_of(parts[2])}}}"
                )
            case "for":
                text += f"for (int n = pick({parts[0]}, count, 3); n > 0; --n) {{{source_of(parts[1])}}}"
            case "while":
                text += f"{{ int n = pick({parts[0]}, count, 3); while (n-- > 0) {{{source_of(parts[1])}}} }}"
            case "do":
                text += f"{{ int n = pick({parts[0]}, count, 3); do {{{source_of(parts[1])}}} while (--n > 0); }}"
            case "switch":
                text += f"switch (pick({parts[0]}, count, 4)) {{"
                for value, (body, ends) in enumerate(parts[1]):
                    text += f"case {value}: {{{source_of(body)}}} {'break;' if ends else ''}"
                text += "}"
            case "call":
                text += f"function{parts[0]}(log, count);"
        text += "\n"
    return text


@dataclass
class Model:
    functions: list
    logs: list = field(default_factory=lambda: [[] for _ in range(THREADS)])

    def pick(self, salt, thread, choices):
        return ((thread * 977 + len(self.logs[thread]) * 131 + salt) * 2654435761 % 2**32 >> 16) % choices

    def where(self, lanes, salt, choices, value):
        return {thread for thread in lanes if self.pick(salt, thread, choices) == value}

    def run(self, block, lanes, left):
        """Returns the lanes that reach the block's end. `left` collects the others, by how they went."""
        for kind, *parts in block:
            if kind == "probe":
                for thread in lanes:
                    self.logs[thread].append(sum(1 << other % 32 for other in lanes))
            elif kind == "jump":
                going = self.run([("probe",)], self.where(lanes, parts[0], 4, 0), left)
                left[parts[1]] |= going
                lanes = lanes - going
            elif kind in ("if", "or"):
                taken = self.where(lanes, parts[0], 2, 1)
                if kind == "or":
                    taken |= self.where(lanes, parts[0] + 1, 2, 1)
                lanes = self.run(parts[1], taken, left) | self.run(parts[2], lanes - taken, left)
            elif kind == "call":
                self.run(self.functions[parts[0]], lanes, {"return": set()})
            elif kind == "switch":
                lanes = self.switch(*parts, lanes, left)
            else:
                lanes = self.loop(*parts, lanes, left, at_least=int(kind == "do"))
        return lanes

    def switch(self, salt, cases, lanes, left):
        entering = [self.where(lanes, salt, 4, value) for value in range(4)]
        inner, falling = left | {"break": entering[3]}, set()
        for (body, ends), own in zip(cases, entering, strict=False):
            falling = self.run(body, falling | own, inner)
            if ends:
                inner["break"] |= falling
                falling = set()
        return inner["break"] | falling

    def loop(self, salt, body, lanes, left, at_least):
        turns = {thread: max(self.pick(salt, thread, 3), at_least) for thread in lanes}
        done = set()
        for turn in range(3):
            done |= {thread for thread in lanes if turns[thread] == turn}
            inner = {"return": left["return"], "break": done, "continue": set()}
            lanes = self.run(body, lanes - done, inner) | inner["continue"]
        return done


@pytest.mark.parametrize("seed", range(8))
def test_every_lanes_masks_match_the_model(rt, seed):
    generator = Generator(seed)
    bodies = [generator.block(3, ["return"]) for _ in range(5)]
    text = """
__aicore__ uint32_t pick(uint32_t salt, uint32_t count, uint32_t choices) {
    return ((threadIdx.x * 977 + count * 131 + salt) * 2654435761u >> 16) % choices;
}"""
    for index, body in enumerate(generator.functions):
        text += f"__aicore__ void function{index}(uint32_t* log, uint32_t& count) {{{source_of(body)}}}\n"
    for index, body in enumerate(bodies):
        start = f"uint32_t count = 0; log += threadIdx.x * {LOG};"
        text += f"__global__ void k{index}(uint32_t* log) {{ {start} {source_of(body)} }}\n"
    ops = kernels(text)
    for index, body in enumerate(bodies):
        model, log = Model(generator.functions), np.zeros((THREADS, LOG), np.uint32)
        for warp in (range(32), range(32, THREADS)):
            model.run(body, set(warp), {"return": set()})
        ops[f"k{index}"][1, THREADS](log)
        assert [row[row != 0].tolist() for row in log] == model.logs
