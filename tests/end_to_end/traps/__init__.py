"""Small models of kinds that compilers and runtimes tend to get wrong.

Expected outputs come from ONNX Runtime with its optimisations off. Where that cannot run a case, or
disagrees with ONNX's reference evaluator, they come from numpy and the case's docstring says so.
"""

from traps import files, names, operators, optimisations, quantisation  # noqa: F401
