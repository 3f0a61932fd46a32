"""Edits Ascend C text so that it prints which names of the API it runs.

Method (our own). The body of each function and lambda is cut into runs: statements that follow each other with no
branch, label or directive between them. A `printf` of a run's names goes before the last of its statements that has
any, and is reached only once all of those have started. It stays on that statement's line, and neither the checker nor
a scheduler takes it for an access or a meeting.

A name is left out wherever its statement could run without it: after `?`, `&&` or `||`, in the step of a `for`, inside
`sizeof` or `decltype`, in the arguments or the body of a macro, and outside function bodies. Two comments give the
proof where no `printf` can stand:

- `// used through X` ends a declaration outside any function. The names on its line count when X is used.
- `// witness KEY` comes before the last statement of a run, which then gets no `printf`. The test must see that
  statement's result and report KEY. This is for loops over threads, which a call would keep from being vectorised.

What it can miss: names are matched by spelling, so a variable or another overload that is spelled like one counts, and
so does a function whose address is merely taken, or a statement that starts and then faults. It reads the C++ that
these tests write, and refuses `goto`.
"""

import re
from dataclasses import dataclass, field

MARK = re.compile(r"<ran ([\w ]+)>")

_TOKEN = re.compile(
    r"""(?P<directive>^[ \t]*\#(?:.*\\\n)*.*) | //[ ]witness[ ](?P<witness>\w+) | (?P<comment>//.* | /\*(?s:.*?)\*/)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])+' | \w+ | :: | && | \|\| | \S""",
    re.VERBOSE | re.MULTILINE,
)
_USED_THROUGH = re.compile(r"^(.*)// used through (\w+)$", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)", re.MULTILINE)
_JUMPS = {"return", "break", "continue", "throw"}
_CONDITIONS = {"?", "&&", "||", "and", "or", "if", "else", "for", "while", "do", "switch"}
_UNEVALUATED = {"sizeof", "alignof", "decltype", "noexcept", "static_assert"}
_LOWER_CASE_MACROS = {"assert", "ascendc_assert"}
_TYPE_DEFINITIONS = {"struct", "class", "union", "enum"}


def words_in(text):
    """Outside comments and string literals."""
    return {token[0] for token in _TOKEN.finditer(text) if token[0].isidentifier()} | {
        word for definition in _DEFINITION.finditer(text) for word in words_in(definition[2])
    }


@dataclass
class _Token:
    """For an opening bracket, `inside` has the tokens up to its closing one, and `end` is after that."""

    text: str
    start: int
    end: int
    is_directive: bool = False
    witness: str | None = None
    inside: list = field(default_factory=list)

    def has_statements(self):
        return any(token.text == ";" or token.has_statements() for token in self.inside)


def _tokens(text):
    """Nested by their brackets."""
    open_brackets, witness = [_Token("", 0, 0)], None
    for match in _TOKEN.finditer(text):
        assert match[0] != "goto", "a run of statements could be entered in its middle"
        if match["witness"]:
            witness = match["witness"]
        elif match[0] in (")", "]", "}"):
            open_brackets.pop().end = match.end()
        elif not match["comment"]:
            token = _Token(match[0], *match.span(), bool(match["directive"]), witness)
            open_brackets[-1].inside.append(token)
            witness = None
            if token.text in ("(", "[", "{"):
                open_brackets.append(token)
    (whole,) = open_brackets
    return whole.inside


@dataclass
class _Statement:
    """`words` are those that run whenever it does."""

    first: _Token
    words: set
    ends_run: bool


class Traced:
    """`text` prints a MARK for those of `names` that it runs. `witnessed` has the names that each witness proves."""

    def __init__(self, source, names):
        macros = {name: {token[0] for token in _TOKEN.finditer(body)} for name, body in _DEFINITION.findall(source)}
        self._macros = macros.keys() | _LOWER_CASE_MACROS
        self._branching_macros = {name for name, body in macros.items() if body & (_CONDITIONS | _UNEVALUATED)}
        self._names = set(names) - macros.keys()
        self._used_through = [(name, words_in(line)) for line, name in _USED_THROUGH.findall(source)]
        self._insertions = []
        self.witnessed = {}
        self._find_bodies(_tokens(source))
        pieces, done = [], 0
        for position, inserted in sorted(self._insertions, key=lambda insertion: insertion[0]):
            pieces += [source[done:position], inserted]
            done = position
        self.text = "".join([*pieces, source[done:]])

    def _find_bodies(self, declarations):
        for before, token in zip([None, *declarations], declarations, strict=False):
            if token.text == "{" and before and before.text in ("(", "const"):
                self._mark_all(self._runs(token.inside))
            else:
                self._find_bodies(token.inside)

    def _runs(self, tokens):
        tokens, runs = list(tokens), [[]]
        while tokens:
            statement = self._take_statement(tokens)
            runs[-1].append(statement)
            if statement.ends_run:
                runs.append([])
        return runs

    def _mark_all(self, runs):
        for run in filter(None, runs):
            with_names = [statement for statement in run if self._names_of(statement)]
            names = {name for statement in with_names for name in self._names_of(statement)}
            if key := run[-1].first.witness:
                self.witnessed[key] = names
            elif names:
                mark = f'__builtin_printf("<ran {" ".join(sorted(names))}>"); '
                self._insertions.append((with_names[-1].first.start, mark))

    def _names_of(self, statement):
        declared = [words for name, words in self._used_through if name in statement.words]
        return statement.words.union(*declared) & self._names

    def _take_statement(self, tokens):
        """Removes it from the front of `tokens`, and marks the statements that are nested in it."""
        first = tokens[0]
        if first.is_directive:
            tokens.pop(0)
            return _Statement(first, set(), ends_run=True)
        if first.text in ("case", "default"):
            _take_up_to(":", tokens)
            return _Statement(first, set(), ends_run=True)
        if first.text in _TYPE_DEFINITIONS:
            self._find_bodies(_take_up_to(";", tokens))
            return _Statement(first, set(), ends_run=False)
        if first.text == "{":
            self._mark_all(self._runs(tokens.pop(0).inside))
            return _Statement(first, set(), ends_run=True)
        if first.text in ("if", "for", "while", "switch", "do", "__VEC_SCOPE__"):
            return _Statement(first, self._take_control_statement(tokens), ends_run=True)
        return _Statement(first, self._evaluated(_take_up_to(";", tokens)), ends_run=first.text in _JUMPS)

    def _take_control_statement(self, tokens):
        """Returns the words of its head that are sure to run."""
        keyword = tokens.pop(0).text
        if tokens[0].text == "constexpr":
            tokens.pop(0)
        head = []
        if keyword not in ("do", "__VEC_SCOPE__"):
            condition = tokens.pop(0)
            head = condition.inside or [condition]  # `if ASC_IS_AIV` has no brackets
        semicolons = [index for index, token in enumerate(head) if token.text == ";"]
        if keyword == "for" and semicolons:
            head = head[: semicolons[-1]]
        words = {keyword} | self._evaluated(head)
        self._take_body(tokens)
        if keyword == "do":
            _take_up_to(";", tokens)
        elif keyword == "if" and tokens and tokens[0].text == "else":
            tokens.pop(0)
            self._take_body(tokens)
        return words

    def _take_body(self, tokens):
        """A single statement gets braces, so that its mark is part of the body."""
        before = list(tokens)
        is_block = tokens[0].text == "{"
        if not is_block:
            self._insertions.append((tokens[0].start, "{ "))
        self._mark_all([[self._take_statement(tokens)]])
        if not is_block:
            self._insertions.append((before[-len(tokens) - 1].end, " }"))

    def _evaluated(self, tokens):
        """The words of an expression or a declaration that run whenever it does. It marks the lambdas in it."""
        words, is_certain, previous = set(), True, ""
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            if token.is_directive or token.text in _CONDITIONS or token.text in self._branching_macros:
                is_certain = False
            if previous in _UNEVALUATED and token.text != "(":
                is_certain = False
            if token.text == "{" and token.has_statements():
                runs = self._runs(token.inside)
                is_called_at_once = following is not None and following.text == "("
                if is_called_at_once and is_certain:
                    words.update(*(statement.words for statement in runs.pop(0)))
                self._mark_all(runs)
            elif token.inside:
                inner = self._evaluated(token.inside)
                if is_certain and not (token.text == "(" and self._may_drop_its_arguments(previous)):
                    words |= inner
            elif is_certain:
                words.add(token.text)
            previous = token.text
        return words

    def _may_drop_its_arguments(self, word):
        """The API's macros are known by their capitals."""
        return word in _UNEVALUATED or word in self._macros or (word.isupper() and len(word) > 1)


def _take_up_to(last, tokens):
    """Removes the tokens up to the first such one, and that too."""
    count = next((index for index, token in enumerate(tokens) if token.text == last), len(tokens))
    taken = tokens[:count]
    del tokens[: count + 1]
    return taken
