"""Establishes that a stream forgets what its source model remembers from one inference to the next."""

import numpy as np

from npusim.debug.verification.causes.evidence import Evidence
from npusim.debug.verification.causes.faults import Cause, VelaFault
from npusim.debug.verification.causes.journal import Command, address


def lost_state(evidence: Evidence) -> Cause | None:
    """For a layer that is right from the initial state, and so differs only when state is carried."""
    program = evidence.program
    if not any(node.operator == "UNIDIRECTIONAL_SEQUENCE_LSTM" for node in evidence.part.nodes):
        return None
    for index in (at.tensor for stream in program.npu_nodes for at in stream.inputs):
        tensor = program.tensors[index]
        if tensor.variable and index in program.plan:
            place = address(*program.plan[index]) + np.arange(tensor.nbytes)
            commands = (event for event in evidence.run.journal if isinstance(event, Command))
            if not any(np.isin(place, command.written()).any() for command in commands):
                text = (
                    f"the layer is right from its initial state, but no command writes the state '{tensor.name}' "
                    "where the next inference reads it"
                )
                return Cause((VelaFault.LOST_STATE.value,), text)
    return None
