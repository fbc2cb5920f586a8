"""The processes that `torchrun` starts. Without it, a group of one."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from streamer.models.devices import choose_device

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates, reports, and reads and writes the run's folder."""
        return self.rank == 0

    def from_leader(self, value: T) -> T:
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values)
        return values[0]

    def own_part(self, pictures: Tensor) -> Tensor:
        """Sharing one batch keeps a recipe's meaning whatever the size of the group."""
        return pictures.chunk(self.size)[self.rank].to(self.device)

    def averaging_gradients(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network) if self.size > 1 else network


@contextmanager
def joined(device: torch.device) -> Iterator[ProcessGroup]:
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        device = torch.device(choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
        torch.cuda.set_device(device)
    with ExitStack() as stack:
        if not dist.is_initialized():  # several runs in a row share one group
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            stack.callback(dist.destroy_process_group)
            # A finished run's garbage would keep the group's threads alive, and they abort Python's exit.
            stack.callback(gc.collect)
        yield ProcessGroup(device, dist.get_rank(), dist.get_world_size())
        dist.barrier()  # so that no process leaves while another reads its last message
