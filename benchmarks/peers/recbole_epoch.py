"""Times one RecBole model on the ML-100K that it ships."""

import json
import sys
from collections.abc import Iterator
from time import perf_counter

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer

name, epochs = sys.argv.pop(1), int(sys.argv.pop(1))
config = Config(name, "ml-100k", config_dict={"use_gpu": False, **json.loads(sys.argv.pop(1))})
train, valid, _ = data_preparation(config, create_dataset(config))
trainer = get_trainer(config["MODEL_TYPE"], name)(config, get_model(name)(config, train._dataset))
if most := config["most_steps"]:
    begin = type(train).__iter__

    def first_batches(loader: object) -> Iterator:
        batches = begin(loader)
        return (next(batches) for _ in range(most))

    type(train).__iter__ = first_batches
seconds = []
for epoch in range(epochs):
    began = perf_counter()
    trainer._train_epoch(train, epoch)
    seconds.append(perf_counter() - began)
steps, timed = len(train), most or len(train)
figures = {"steps": steps, "their steps timed": timed, "epoch s": min(seconds) * steps / timed}
if config["time_evaluation"]:
    trainer.eval_collector.data_collect(train)
    began = perf_counter()
    trainer.evaluate(valid, load_best_model=False)
    figures["evaluation s"] = perf_counter() - began
print(json.dumps(figures))
