"""The command `linearize`, which prints a state-space model."""

from linkwright.cli.options import JsonOption, ScenarioArgument, SetOption, load_scenario
from linkwright.cli.output import print_json, print_table, print_warnings, spinner
from linkwright.core.formatting import rounded


def linearize(source: ScenarioArgument, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Give a state-space model about the start, at rest or in steady motion."""
    from linkwright.theory.linearization import linearize_start

    scenario = load_scenario(source, assignments)
    with spinner(f"Linearising {scenario.name}"):
        model = linearize_start(scenario)
    if as_json:
        print_warnings(scenario.name, model.warnings)
        print_json(model.as_dict())
        return
    print_table(["state", "nominal"], zip(model.states, model.nominal.round(12) + 0.0, strict=True))
    if model.inputs:
        print()
        print_table(["input", "trim"], zip(model.inputs, model.trim, strict=True))
    for title, columns, matrix in (("A", model.states, model.A), ("B", model.inputs, model.B)):
        if columns:
            print()
            rows = [
                [name, *(rounded(entry, 5) for entry in row)] for name, row in zip(model.states, matrix, strict=True)
            ]
            print_table([title, *columns], rows)
    print()
    print_table(["eigenvalue (1/s)", "imaginary part"], [[value.real, value.imag] for value in model.eigenvalues])
    for label, texts in (("note", model.notes), ("warning", model.warnings)):
        for text in texts:
            print(f"\n{label}: {text}")
