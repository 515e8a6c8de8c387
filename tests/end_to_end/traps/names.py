"""Names that are not identifiers."""

from collections.abc import Sequence

from traps.builder import (
    Builder,
    Case,
    trap,
)


def named_chain(g: Builder, names: Sequence[str]) -> Case:
    """Use names for two inputs, then for a weight and a result in turn, all of which matter."""
    first, second = (g.input(g.random(2, 3), name) for name in names[:2])
    value, results = first, []
    for weight, result in zip(names[2::2], names[3::2], strict=True):
        value = g.op("Sub", g.const(g.random(2, 3), weight), value, out=result, name=result)
        results.append(value)
    total = g.op("Sum", first, second, *(g.op("Sin", result) for result in results))
    return g.case(total, results[0], results[-1])


@trap
def names_are_keywords(g: Builder) -> Case:
    """Values are named after C and C++ keywords, macros and library functions."""
    names = "int class float return new default NULL errno std main expf NAN y1 this and size_t"
    return named_chain(g, names.split())


@trap
def names_collide_when_sanitised(g: Builder) -> Case:
    """Names start with digits or differ only in punctuation, case or a numeric suffix."""
    names = "in.0 in_0 a/b a:b a.b a_b a_b_1 a_b_0 A_B a__b 7 _7 07 7_ ab a-b"
    return named_chain(g, names.split())


@trap
def names_need_escaping(g: Builder) -> Case:
    """Names and doc strings hold quotes, comment marks, backslashes, newlines and non-ASCII."""
    names = ['say "hi"', "größe", "grüße", "end */ here", "/* open", "dir\\", "重み"]
    names += ["出力", "two\nlines", "it's // fine", "100%s {0}", "why??/", " ", "out\r\n\t\\n"]
    case = named_chain(g, names)
    case.model.graph.name = 'net */ "v2"\\'
    case.model.doc_string = case.model.graph.node[0].doc_string = "Reads data/*/train\nin logs\\"
    return case
