from support import generate_programs

from fusefuzz.strategies.families.einsum import EQUATIONS


def test_every_equation_gives_a_valid_program():
    programs = [generated.compiled.program for generated in generate_programs("einsum", 250, mutate=False) if generated]
    equations = {node.attrs["equation"] for program in programs for node in program.nodes if node.op == "Einsum"}
    assert equations == set(EQUATIONS)
