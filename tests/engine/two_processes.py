"""Trains through Ultralytics' multi-GPU launcher, with two CPU processes standing in for the GPUs."""

import sys
from pathlib import Path

import torch

from sar_yolo.engine.settings import training_settings
from sar_yolo.engine.trainer import SarTrainer
from sar_yolo.engine.weights import open_network


class OnCpus(SarTrainer):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.world_size = 2

    def _setup_ddp(self):
        torch.set_num_threads(1)
        torch.distributed.init_process_group("gloo")
        wrapper = torch.nn.parallel.DistributedDataParallel
        original = wrapper.__init__
        wrapper.__init__ = lambda this, module, device_ids, **options: original(this, module, **options)


def record(trainer):
    network = trainer.model.module
    settings = {"gamma": trainer.train_loader.dataset.crops.augmentation.gamma, "box": network.criterion.gains.box}
    state = {
        "parameters": [parameter.data for parameter in network.parameters()],
        "settings": settings | {"activation": type(network.model[0].act).__name__},
        "crops": list(trainer.train_loader.sampler),
    }
    torch.save(state, trainer.save_dir / f"rank{torch.distributed.get_rank()}.pt")


if __name__ == "__main__":
    model, data, out = sys.argv[1:]
    given = {"epochs": 2, "time": 1, "gamma": 0.123, "box": 3.0, "plots": False, "device": "cpu"}
    settings = training_settings(open_network(Path(model)).yaml, given)
    launcher = OnCpus(overrides=settings | {"model": model, "data": [data], "save_dir": out, "resume": False})
    launcher.ddp = True
    launcher.add_callback("on_train_epoch_end", record)
    Path(out, "there-before").touch()
    launcher.train()
