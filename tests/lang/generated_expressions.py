"""Makes random expressions over all scalar types. NumPy itself says what type each has, by running it on examples."""

import contextlib
import math
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
import numpy_oracle as oracle
from numpy_oracle import INTEGERS, NUMPY_TYPES, PYTHON_TYPES, is_float, is_integer, only_for_numpy, spelling

ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
INPUTS_OF_A_TYPE = 2
"""An expression reads them from the record `x`, as in x.int8[1]."""

REJECTED = (*oracle.NOT_COMPARED, TypeError)
"""What is raised for an expression that NumPy or the translator refuses whatever the inputs are."""


def field_of(type_):
    return np.dtype(type_).name


def edge_value(random, type_):
    if type_ in (bool, np.bool_):
        return type_(random.random() < 0.5)
    if is_integer(type_):
        limits = np.iinfo(random.choice(INTEGERS) if type_ is int else type_)
        near_a_power = random.choice([1, -1]) * 2 ** random.randrange(limits.bits) + random.choice([-1, 0, 1])
        anywhere = random.randint(limits.min, limits.max)
        edges = [limits.min, limits.min + 1, limits.max, -1, 0, 1, limits.bits - 1, limits.bits, near_a_power, anywhere]
        return type_(random.choice([edge for edge in edges if limits.min <= edge <= limits.max]))
    limits = ml_dtypes.finfo(type_)
    anywhere = random.random() * 2.0 ** random.randint(-20, 66)
    extremes = [limits.max, limits.smallest_normal, limits.smallest_subnormal, math.inf, math.nan]
    size = random.choice([*extremes, 0, 0, 0.1, 1, 2.0 ** random.choice([7, 8, 15, 31, 32, 63]), anywhere, anywhere])
    with np.errstate(over="ignore"):
        return type_(random.choice([1, -1]) * float(size))


def random_value(random, type_, edge_share):
    if random.random() < edge_share or type_ in (bool, np.bool_):
        return edge_value(random, type_)
    if is_float(type_):
        return type_(random.choice([random.randint(-12, 12) / 2, random.uniform(-20, 20)]))
    is_negative = np.dtype(type_).kind == "i" and random.random() < 0.3
    return type_(-random.randint(1, 9) if is_negative else random.randint(1, 9))


@dataclass(frozen=True)
class Expression:
    """`example` is the value of a constant. For any other expression it is the 1 of its type."""

    text: str
    example: object
    is_constant: bool = False

    @property
    def type(self):
        return oracle.type_of(self.example)


def constant(value):
    type_ = oracle.type_of(value)
    number = float(value) if is_float(type_) else value if type_ in PYTHON_TYPES else value.item()
    text = repr(number).replace("inf", "np.inf").replace("nan", "np.nan")
    return Expression(f"({text})" if type_ in PYTHON_TYPES else f"{spelling(type_)}({text})", value, is_constant=True)


def applied(template, *operands):
    """The template has a {} for each operand. Raises one of REJECTED."""
    examples = {f"operand_{index}": operand.example for index, operand in enumerate(operands)}
    with np.errstate(all="ignore"):
        example = eval(oracle.for_numpy(template.format(*examples)), oracle.NAMES | examples)
    text = f"({template.format(*(operand.text for operand in operands))})"
    if all(operand.is_constant for operand in operands):
        return Expression(text, example, is_constant=True)
    return Expression(text, oracle.type_of(example)(1))


def storable(expression):
    """Raises if it is a Python int that is too large for the device."""
    oracle.in_64_bits(expression.example)
    return expression


def meeting_type(expressions):
    examples = [expression.example for expression in expressions if not expression.is_constant]
    return oracle.meeting_type(examples, [expression.example for expression in expressions if expression.is_constant])


def meeting(text, choices):
    """The text gives one of the choices at run time."""
    type_ = meeting_type(choices)
    return Expression(only_for_numpy("equally_true", f"({text})", spelling(type_)), type_(1))


def before_a_cast(operand, type_):
    if not (is_float(operand.type) and is_integer(type_)):
        return operand
    function = "truncated" if operand.is_constant else "saturated"
    return applied(only_for_numpy(function, "{}", spelling(np.int64 if type_ is int else type_)), operand)


def cast(operand, type_):
    if type_ is not int:
        return applied(f"{spelling(type_)}({{}})", before_a_cast(operand, type_))
    return applied(only_for_numpy("in_64_bits", "int({})"), before_a_cast(operand, int))


def operand_templates(sign, left, right):
    """What the oracle does to the two operands of an arithmetic operator."""
    of_python_ints = "{}", (only_for_numpy("small_count", "{}") if sign in ("<<", "**") else "{}")
    if left.is_constant and right.is_constant and {left.type, right.type} <= set(PYTHON_TYPES):
        return of_python_ints
    if sign == "/" and not is_float(left.type) and not is_float(right.type):
        return (only_for_numpy("np.float32", "{}"),) * 2
    with np.errstate(all="ignore"):
        type_ = oracle.type_of(eval(f"one {sign} other", {"one": left.type(1), "other": right.type(1)}))
    if type_ is int:
        storable(left)
        storable(right)
    if is_float(type_) and sign == "**":
        raise ValueError  # see Expressions.float_power
    if is_float(type_) and sign in ("/", "//"):
        return (only_for_numpy("not_subnormal", "{}", spelling(type_)),) * 2
    if not is_float(type_) and sign in ("//", "%"):
        return "{}", only_for_numpy("integer_divisor", "{}")
    return of_python_ints if type_ is int else ("{}", "{}")


def limited(expression):
    """The oracle raises if a Python int outgrows 64 bits. A constant may, as Python computes it."""
    if expression.type is int and not expression.is_constant:
        return replace(expression, text=only_for_numpy("in_64_bits", expression.text))
    return expression


def arithmetic(sign, left, right):
    return limited(applied(f" {sign} ".join(operand_templates(sign, left, right)), left, right))


def comparable(operands):
    """Python compares its int with its float exactly, and the device as two floats."""
    has_float = any(operand.type is float for operand in operands)
    if not has_float or all(operand.is_constant for operand in operands):
        return operands
    exact = only_for_numpy("exact_as_float", "{}")
    return [applied(exact, operand) if operand.type is int else operand for operand in operands]


def comparison(sign, left, right):
    return applied(f"{{}} {sign} {{}}", *comparable([left, right]))


def and_or(word, first, *others):
    """Its text has no parentheses, so that `a and b and c` is one operation."""
    if not others:
        return first
    rest = and_or(word, *others)
    text = f"{first.text} {word} {rest.text}"
    if first.is_constant:
        return replace(rest if bool(first.example) == (word == "and") else first, text=text)
    type_ = meeting_type([first, rest])
    return Expression(only_for_numpy("equally_true", text, spelling(type_)), type_(1))


def input_of(type_, index):
    if type_ in PYTHON_TYPES:
        return cast(input_of(np.dtype(type_).type, index), type_)
    return Expression(f"x.{field_of(type_)}[{index}]", type_(1))


def first_accepted(make):
    """Calls it again until it raises none of REJECTED."""
    while True:
        with contextlib.suppress(*REJECTED):
            return make()


class Expressions:
    """`types` are those of its inputs, constants and casts. `variables` has an expression for each name in scope."""

    def __init__(self, random, types, constant_share=0.25):
        self.random, self.types, self.constant_share = random, types, constant_share
        self.variables = {}

    def any(self, depth):
        if depth <= 0:
            return first_accepted(self.leaf)
        weights = {
            self.arithmetic: 12,
            self.divmod: 0.7,
            self.comparison: 3,
            self.chained_comparison: 1,
            self.membership: 1,
            self.unary: 3,
            self.cast: 3,
            self.float_power: 0.5,
            self.extreme: 2,
            self.choice: 2,
            self.and_or: 2,
            self.tuple_item: 0.5,
            self.seen: 2,
            self.exchange: 1,
        }
        return first_accepted(lambda: self.random.choices(list(weights), list(weights.values()))[0](depth))

    def operands(self, count, depth):
        return [self.any(self.random.randrange(depth)) for _ in range(count)]

    def at_run_time(self, depth):
        def make():
            expression = self.any(depth)
            return self.shown(expression) if expression.is_constant else expression

        return first_accepted(make)

    def of_type(self, type_, depth):
        """It is not a constant."""
        expression = self.at_run_time(depth)
        return expression if expression.type is type_ else cast(expression, type_)

    def integer_below(self, limit, depth=0):
        type_ = self.random.choice([type_ for type_ in (*self.types, int) if is_integer(type_)])
        return arithmetic("%", self.of_type(type_, depth), constant(limit))

    def array(self):
        """The text of an array among the inputs, and the type of its elements."""
        type_ = self.random.choice([type_ for type_ in self.types if type_ in NUMPY_TYPES] or [np.int32])
        return f"x.{field_of(type_)}", type_

    def leaf(self):
        random, type_ = self.random, self.random.choice(self.types)
        if random.random() < self.constant_share:
            return constant(random_value(random, random.choice([type_, type_, int, int, float, bool]), 0.4))
        if self.variables and random.random() < 0.7:
            return random.choice(list(self.variables.values()))
        index = random.randrange(INPUTS_OF_A_TYPE)
        if type_ is int:  # a large one would seldom fit the other operand
            return cast(input_of(random.choice([np.int8, np.uint8, np.int32, np.int64]), index), int)
        return input_of(type_, index)

    def arithmetic(self, depth):
        return arithmetic(self.random.choice(ARITHMETIC), *self.operands(2, depth))

    def divmod(self, depth):
        left, right = self.at_run_time(depth - 1), self.any(depth - 1)
        quotient = arithmetic("//", left, right)
        text = f"divmod({', '.join(operand_templates('//', left, right))})".format(left.text, right.text)
        return limited(replace(quotient, text=f"{text}[{self.random.randrange(2)}]"))

    def comparison(self, depth):
        return comparison(self.random.choice(COMPARISONS), *self.operands(2, depth))

    def chained_comparison(self, depth):
        operands = comparable(self.operands(self.random.randint(3, 4), depth))
        signs = [self.random.choice(COMPARISONS) for _ in operands[1:]]
        links = [applied(f"{{}} {sign} {{}}", *operands[index : index + 2]) for index, sign in enumerate(signs)]
        result = and_or("and", *links)
        text = operands[0].text + "".join(
            f" {sign} {part.text}" for sign, part in zip(signs, operands[1:], strict=True)
        )
        return replace(result, text=only_for_numpy(spelling(result.type), f"({text})"))

    def membership(self, depth):
        item, *choices = comparable(self.operands(self.random.randint(2, 4), depth))
        for choice in choices:
            comparison("==", item, choice)  # each must be one that NumPy takes
        # Python's `in` takes an object for equal to itself, even if it is a NaN.
        template = f"{only_for_numpy('not_nan', '{}')} {self.random.choice(['in', 'not in'])} ({'{}, ' * len(choices)})"
        return applied(template, item, *choices)

    def unary(self, depth):
        template = self.random.choice(["-{}", "+{}", "~{}", "not {}", "abs({})"])
        (operand,) = self.operands(1, depth)
        if template == "~{}" and operand.type is bool:  # Python warns of it
            raise TypeError
        return limited(applied(template, operand))

    def cast(self, depth):
        return cast(*self.operands(1, depth), self.random.choice(self.types))

    def float_power(self, depth):
        base, exponent = self.of_type(self.random.choice([*oracle.FLOATS, float]), depth - 1), self.random.randrange(3)
        return applied(f"{only_for_numpy('MultipliedOut', '{}')} ** {exponent}", base)

    def extreme(self, depth):
        name, operands = self.random.choice(["min", "max"]), self.operands(self.random.randint(2, 3), depth)
        if all(operand.is_constant for operand in operands):
            return applied(f"{name}({'{}, ' * len(operands)})", *operands)
        each = only_for_numpy(spelling(meeting_type(operands)), "{}")
        return applied(f"{name}({', '.join([each] * len(operands))})", *operands)

    def choice(self, depth):
        yes, test, no = self.operands(3, depth)
        text = f"{yes.text} if {test.text} else {no.text}"
        if test.is_constant:
            return replace(yes if test.example else no, text=f"({text})")
        return meeting(text, [yes, no])

    def and_or(self, depth):
        result = and_or(self.random.choice(["and", "or"]), *self.operands(self.random.randint(2, 3), depth))
        return replace(result, text=f"({result.text})")

    def tuple_item(self, depth):
        items = [self.at_run_time(self.random.randrange(depth)) for _ in range(2)]
        index = self.random.randrange(-2, 2)
        return replace(items[index], text=f"({items[0].text}, {items[1].text})[{index}]")

    def shown(self, expression):
        """The helper `seen` notes the type and value of its argument in order, and returns it."""
        return Expression(f"seen(x, {storable(expression).text})", expression.type(1))

    def seen(self, depth):
        return self.shown(*self.operands(1, depth))

    def exchange(self, depth):
        """It changes an input, which shows if what reads that input is evaluated too early or too late."""
        array, type_ = self.array()
        index, value = self.random.randrange(INPUTS_OF_A_TYPE), self.of_type(type_, depth - 1)
        return Expression(f"exchange({array}, {index}, {value.text})", type_(1))
