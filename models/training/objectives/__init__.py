"""What each kind of network learns from, and is scored on."""

from streamer.models.network import Model
from streamer.models.restorer import Restorer
from streamer.models.training.objectives.objective import Objective
from streamer.models.training.objectives.pixels import Pixels
from streamer.models.training.objectives.relighting import Relighting
from streamer.models.training.objectives.restoring import Restoring
from streamer.models.training.recipe import Recipe


def objective_for(network: Model, recipe: Recipe) -> Objective:
    if isinstance(network, Restorer):
        return Restoring(network, recipe.loss)
    if network.head and recipe.mode == "guided":
        return Relighting(network, recipe.loss)
    if network.head:  # native mode shows the network's own picture, in which a head has no part
        network.head.requires_grad_(False)
    return Pixels(network, recipe.loss)
