"""Makes random functions of statements. Each takes the record `x`, and shows what it computes by calling `seen`."""

import contextlib
import itertools
import textwrap
from dataclasses import replace
from random import Random

import generated_expressions as expressions
import numpy_oracle as oracle
from generated_expressions import INPUTS_OF_A_TYPE, Expression, Expressions, constant, first_accepted
from numpy_oracle import is_float, is_integer, only_for_numpy, spelling

DEEPEST_BLOCK = 3
PAIRS_OF_TYPES = list(itertools.product(oracle.TYPES, repeat=2))
Random(0).shuffle(PAIRS_OF_TYPES)


def indented(lines):
    return [f"    {line}" for line in lines]


def function_text(name, parameters, body):
    head = f"def {name}({', '.join(['x', *parameters])}):"
    return "@ac.aicore\n" + head + "\n" + textwrap.indent("\n".join(body), "    ") + "\n"


def showing(name, expression):
    return function_text(name, [], [f"seen(x, {expression.text})"])


def expression_program(seed, name):
    """One in five has only constants, which the translator computes."""
    random = Random(seed)
    maker = Expressions(random, random.sample(oracle.TYPES, 3), constant_share=random.choice([0.1, 0.1, 0.3, 0.3, 1]))
    return showing(name, first_accepted(lambda: expressions.storable(maker.any(random.randint(1, 4)))))


def operator_program(seed, name):
    """The cast from one type to another, and each operator on the two. `x.which` says which of them runs."""
    left, right = PAIRS_OF_TYPES[seed]
    one, other = expressions.input_of(left, 0), expressions.input_of(right, 1)
    found = [expressions.cast(one, right)]
    for sign in (*expressions.ARITHMETIC, *expressions.COMPARISONS):
        make = expressions.arithmetic if sign in expressions.ARITHMETIC else expressions.comparison
        with contextlib.suppress(*expressions.REJECTED):
            found.append(make(sign, one, other))
    body = []
    for index, expression in enumerate(found):
        body += [f"if x.which % {len(found)} == {index}:", f"    seen(x, {expression.text})"]
    return function_text(name, [], body)


def statement_program(seed, name):
    random = Random(seed)
    helpers, numbers = [], itertools.count()
    function = Function(Expressions(random, random.sample(oracle.TYPES, 3)), helpers, lambda: f"{name}_{next(numbers)}")
    body = function.block(random.randint(3, 6))
    return "\n\n".join([*helpers, function_text(name, [], body)])


class Function:
    """The statements of one function. Each method returns lines.

    The generator must know each variable's type. So a variable gets another type only in the block that made it, and
    assignments of several types meet only in `meeting_in_branches` and `accumulator`.
    """

    def __init__(self, maker, helpers, new_helper_name, results=()):
        self.maker, self.random = maker, maker.random
        self.helpers, self.new_helper_name = helpers, new_helper_name
        self.results = results  # the types that it returns
        self.numbers = itertools.count()
        self.depth = self.loops = 0
        self.own = set()  # the variables that the present block made
        self.retyped = set()
        self.read_only = set()

    def block(self, count):
        lines = [line for _ in range(count) for line in self.statement()]
        return lines + [f"seen(x, {name})" for name in self.maker.variables if name in self.own]

    def nested(self, is_loop=False):
        """A variable that it makes may be read after it. The input is left out if that finds no value."""
        before, own = dict(self.maker.variables), self.own
        self.own, self.depth, self.loops = set(), self.depth + 1, self.loops + is_loop
        lines = self.block(self.random.randint(1, 2))
        for name in self.maker.variables:
            if name in self.own and name not in self.retyped and self.random.random() < 0.15:
                before[name] = self.maker.variables[name]
        self.maker.variables, self.own, self.depth, self.loops = before, own, self.depth - 1, self.loops - is_loop
        return indented(lines)

    def statement(self):
        weights = {
            self.show: 2,
            self.assignment: 4,
            self.named_constant: 0.5,
            self.augmented_name: 3,
            self.augmented_element: 2,
            self.element_assignment: 1,
            self.tuple_assignment: 2,
            self.tuple_variable: 0.7,
            self.local_array: 0.5,
            self.jump: 4 if self.loops else 0.5,
        }
        if self.depth < DEEPEST_BLOCK:
            compound = [self.branches, self.meeting_in_branches, self.for_loop, self.while_loop, self.accumulator]
            weights |= dict.fromkeys([*compound, self.call, self.call_with_meeting], 2 / (1 + self.depth))
        return first_accepted(lambda: self.random.choices(list(weights), list(weights.values()))[0]())

    def value(self):
        return self.maker.at_run_time(self.random.randint(0, 2))

    def value_of_type(self, type_):
        return self.maker.of_type(type_, self.random.randint(0, 2))

    def new_name(self):
        return f"v{next(self.numbers)}"

    def define(self, name, type_):
        if name not in self.maker.variables:
            self.own.add(name)
        elif self.maker.variables[name].type is not type_:
            self.retyped.add(name)
        self.maker.variables[name] = Expression(name, type_(1))
        return name

    def writable(self):
        return [name for name in self.maker.variables if name not in self.read_only]

    def name_for(self, type_):
        """A new or an old variable that may be given a value of that type."""
        names = [name for name in self.writable() if name in self.own or self.maker.variables[name].type is type_]
        return self.define(self.random.choice([*names, self.new_name()]), type_)

    def element(self):
        array, type_ = self.maker.array()
        if self.random.random() < 0.5:
            return Expression(f"{array}[{self.random.randrange(INPUTS_OF_A_TYPE)}]", type_(1))
        index = self.maker.integer_below(INPUTS_OF_A_TYPE, self.random.randint(0, 1))
        return Expression(f"{array}[{index.text}]", type_(1))

    def show_array_of(self, element):
        return [f"seen(x, {element.text.partition('[')[0]}[{index}])" for index in range(INPUTS_OF_A_TYPE)]

    def show(self):
        return [self.maker.shown(self.maker.any(2)).text]

    def assignment(self):
        if self.writable() and self.random.random() < 0.4:
            name = self.random.choice(self.writable())
            return [f"{name} = {self.value_of_type(self.maker.variables[name].type).text}"]
        value = self.value()
        names = [self.name_for(value.type) for _ in range(self.random.choice([1, 1, 1, 2]))]
        return [" = ".join([*names, value.text])]

    def named_constant(self):
        name, type_ = self.new_name(), self.random.choice(oracle.TYPES)
        value = expressions.storable(constant(expressions.random_value(self.random, type_, edge_share=0.3)))
        self.read_only.add(name)
        self.maker.variables[name] = replace(value, text=name)
        return [f"{name} = {value.text}"]

    def augmented(self, target, value, signs=expressions.ARITHMETIC):
        """Its text, and the type that the operator gives."""
        sign = self.random.choice(signs)
        left, right = expressions.operand_templates(sign, target, value)
        type_ = expressions.arithmetic(sign, target, value).type
        text = f"{target.text} {sign}= {right.format(value.text)}"
        if left != "{}":
            if not target.text.isidentifier():  # the oracle would evaluate its index twice
                raise ValueError
            text = f"«{target.text} = {oracle.for_numpy(left).format(target.text)}; »{text}"
        return f"{text}«; in_64_bits({target.text})»" if type_ is int else text, type_

    def augmented_name(self):
        if not self.writable():
            return self.assignment()
        target = self.maker.variables[self.random.choice(self.writable())]
        text, type_ = self.augmented(target, self.maker.any(self.random.randint(0, 2)))
        if type_ is not target.type and target.text not in self.own:
            raise TypeError
        self.define(target.text, type_)
        return [text]

    def augmented_element(self):
        target = self.element()
        text, type_ = self.augmented(target, self.maker.any(self.random.randint(0, 2)))
        if is_float(type_) and is_integer(target.type):
            raise TypeError
        return [text, *self.show_array_of(target)]

    def element_assignment(self):
        target = self.element()
        value = expressions.storable(expressions.before_a_cast(self.maker.any(2), target.type))
        expressions.cast(value, target.type)  # a constant must fit
        return [f"{target.text} = {value.text}", *self.show_array_of(target)]

    def tuple_assignment(self):
        """Where the types allow it, the values are the targets in another order."""
        variables = [self.maker.variables[name] for name in self.writable()]
        targets = [self.random.choice([*variables, self.element()]) for _ in range(self.random.randint(2, 3))]
        values = []
        for target in targets:
            others = [other for other in targets if other.type is target.type and other.text != target.text]
            values.append(self.random.choice([*others, *others, self.value_of_type(target.type)]))
        lines = [f"{', '.join(target.text for target in targets)} = {', '.join(value.text for value in values)}"]
        return lines + [line for target in targets if "[" in target.text for line in self.show_array_of(target)]

    def tuple_variable(self):
        """It keeps the values that its items had, and may be indexed at run time."""
        name, items, index = self.new_name(), [self.value(), self.value()], self.maker.integer_below(2)
        chosen = expressions.meeting(f"{name}[{index.text}]", items)
        lines = [f"{name} = {items[0].text}, {items[1].text}", f"seen(x, {chosen.text})", *self.assignment()]
        return [*lines, f"{', '.join(self.name_for(item.type) for item in items)} = {name}"]

    def local_array(self):
        name, (_, type_) = self.new_name(), self.maker.array()
        index = expressions.cast(self.maker.integer_below(4), int)
        return [
            f"{name} = np.zeros(2, {spelling(type_)})",
            f"{name}[{index.text} - 2] = {self.value_of_type(type_).text}",
            f"seen(x, {name}[0])",
            f"seen(x, {name}[-1])",
        ]

    def returning(self):
        return f"return {', '.join(self.value_of_type(type_).text for type_ in self.results)}"

    def jump(self):
        jump = self.random.choice(["break", "continue"]) if self.loops and self.random.random() < 0.85 else None
        return [f"if {self.value().text}:", f"    {jump or self.returning()}"]

    def branches(self):
        tests = [self.value() for _ in range(self.random.randint(1, 3))]
        heads = [f"if {tests[0].text}:", *(f"elif {test.text}:" for test in tests[1:])]
        if self.random.random() < 0.6:
            heads.append("else:")
        lines, before = [], self.maker.variables
        for head in heads:
            self.maker.variables = dict(before)  # no branch may read what another made
            lines += [head, *self.nested()]
        return lines

    def meeting_in_branches(self):
        test, values = self.value(), [self.value(), self.maker.any(1)]
        self.random.shuffle(values)
        name, type_ = self.new_name(), expressions.meeting_type(values)
        one, other = (f"{name} = {only_for_numpy(spelling(type_), value.text)}" for value in values)
        if self.random.random() < 0.5:
            lines = [one, f"if {test.text}:", *self.nested(), f"    {other}"]
        else:
            lines = [f"if {test.text}:", f"    {one}", "else:", f"    {other}", *self.nested()]
        return [*lines, f"seen(x, {self.define(name, type_)})"]

    def bound(self):
        """A small integer of any type."""
        if self.random.random() < 0.4:
            return constant(self.random.randint(-3, 4))
        number = self.maker.integer_below(5, self.random.randint(0, 1))
        is_signed = not number.type.__name__.startswith("u")
        return expressions.arithmetic("-", number, constant(2)) if is_signed and self.random.random() < 0.5 else number

    def loop_body(self):
        lines = self.nested(is_loop=True)
        return [*lines, "else:", *self.nested()] if self.random.random() < 0.3 else lines

    def for_loop(self):
        lines, variables, stop = [], self.maker.variables, self.bound()
        if not stop.is_constant and self.random.random() < 0.5:  # the body may change what the range was made from
            name = self.name_for(stop.type)
            lines.append(f"{name} = {stop.text}")
            stop = variables[name]
        step = self.random.choice([self.bound(), constant(self.random.choice([-2, -1, 2]))])
        step = constant(1) if step.example == 0 else step
        bounds = self.random.choice([[stop], [self.bound(), stop], [self.bound(), stop, step]])
        old = [name for name in self.writable() if variables[name].type is int]
        name = self.random.choice([*old, self.new_name()])
        variables[name] = Expression(name, 1)
        lines += [f"for {name} in range({', '.join(bound.text for bound in bounds)}):", f"    seen(x, {name})"]
        lines += self.nested(is_loop=True)
        if name not in old and self.random.random() < 0.8:
            del self.maker.variables[name]
        return [*lines, "else:", *self.nested()] if self.random.random() < 0.3 else lines

    def while_loop(self):
        test, limit = self.value(), self.random.randint(1, 4)
        count = self.define(self.new_name(), int)
        self.read_only.add(count)
        if self.random.random() < 0.3:
            head = ["while True:", f"    {count} += 1", f"    if {count} > {limit}:", "        break"]
            return [f"{count} = 0", *head, *self.nested(is_loop=True)]
        head = [f"while {count} < {limit} and {test.text}:", f"    {count} += 1"]
        return [f"{count} = 0", *head, *self.loop_body()]

    def accumulator(self):
        """It starts as one of Python's constants, and takes the type of what the loop adds to it."""
        name, start, term = self.new_name(), constant(self.random.choice([0, 1, 0.0, 1.5, False])), self.value()
        sign = self.random.choice(["+", "-", "*", "|", "^"])
        type_ = expressions.meeting_type([start, expressions.arithmetic(sign, start, term)])
        step, next_type = self.augmented(Expression(name, type_(1)), term, [sign])
        if next_type is not type_:
            raise TypeError
        lines = [f"{name} = {only_for_numpy(spelling(type_), start.text)}", f"for _ in range({self.bound().text}):"]
        lines += [f"    seen(x, {name})", f"    {step}", *self.nested(is_loop=True)]
        return [*lines, f"seen(x, {self.define(name, type_)})"]

    def call_with_meeting(self):
        """A new helper, whose two returns have tuples of different types."""
        name, maker = self.new_helper_name(), Expressions(self.random, self.maker.types)
        early, late = [maker.any(1), maker.at_run_time(1)], [maker.at_run_time(1), maker.any(1)]
        results = [expressions.meeting_type(pair) for pair in zip(early, late, strict=True)]

        def returning(items):
            pairs = zip(results, items, strict=True)
            return "return " + ", ".join(only_for_numpy(spelling(type_), item.text) for type_, item in pairs)

        body = [f"if {maker.at_run_time(1).text}:", f"    {returning(early)}", returning(late)]
        self.helpers.append(function_text(name, [], body))
        return [f"{', '.join(map(self.name_for, results))} = {name}(x)"]

    def call(self):
        """A new helper, which returns one value or a tuple. Some of its arguments are given by name, in any order."""
        random, name = self.random, self.new_helper_name()
        arguments = {f"p{index}": expressions.storable(self.maker.any(1)) for index in range(random.randint(1, 3))}
        results = [random.choice(self.maker.types) for _ in range(random.randint(1, 3))]
        helper = Function(Expressions(random, self.maker.types), self.helpers, self.new_helper_name, results)
        helper.depth = max(self.depth + 1, DEEPEST_BLOCK - 1)
        for parameter, argument in arguments.items():
            helper.maker.variables[parameter] = replace(argument, text=parameter)
            (helper.read_only if argument.is_constant else helper.own).add(parameter)
        self.helpers.append(function_text(name, arguments, [*helper.block(2), helper.returning()]))
        in_order = random.randint(0, len(arguments))
        by_name = [f"{parameter}={argument.text}" for parameter, argument in arguments.items()][in_order:]
        random.shuffle(by_name)
        passed = ["x", *(argument.text for argument in list(arguments.values())[:in_order]), *by_name]
        targets = ", ".join(self.name_for(type_) for type_ in results)
        return [f"{targets} = {name}({', '.join(passed)})"]
