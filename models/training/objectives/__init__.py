"""What each kind of network learns from, and is scored on."""

from streamer.models.network import Model
from streamer.models.restorer import Restorer
from streamer.models.training.objectives.objective import Objective
from streamer.models.training.objectives.pixels import Pixels
from streamer.models.training.objectives.relighting import Relighting
from streamer.models.training.objectives.restoring import Restoring
from streamer.models.training.recipe import Loss


def objective_for(network: Model, loss: Loss) -> Objective:
    if isinstance(network, Restorer):
        return Restoring(network, loss)
    return (Relighting if network.head else Pixels)(network, loss)
