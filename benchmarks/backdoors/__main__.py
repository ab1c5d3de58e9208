"""Train the models of the backdoor zoo that are not cached yet, and print a table of them all.

Put other people's triggers into backdoors/triggers in the cache first: the files of triggers/ in
github.com/vtu81/backdoor-toolbox, and checkpoint/resnet18_trigger.npy of
github.com/reds-lab/Narcissus.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from benchmarks.backdoors.recipes import RECIPES
from benchmarks.backdoors.zoo import BackdoorZoo
from benchmarks.tables import Table, markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="the folder that holds data/ and models/")
    parser.add_argument("photos", type=Path, help="TensorFlow's flower_photos")
    parser.add_argument("--only", default="", help="only the models with this in their name")
    parser.add_argument("--workers", type=int, default=1, help="models to train at once")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parents[1] / "cache")
    arguments = parser.parse_args()
    zoo = BackdoorZoo(arguments.material, arguments.photos, arguments.cache / "backdoors")
    recipes = [recipe for recipe in RECIPES if arguments.only in recipe.name]

    threads = max(torch.get_num_threads() // arguments.workers, 1)
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    table: Table = [["Model", "Accuracy", "Target", "Trigger's success"]]
    with ProcessPoolExecutor(arguments.workers, context, torch.set_num_threads, (threads,)) as pool:
        for recipe, found in zip(recipes, pool.map(zoo.measurement, recipes), strict=True):
            cells = ["-", "-"]
            if found.success is not None:
                note = " (failed)" if found.backdoor_failed else ""
                cells = [str(found.target), f"{found.success:.1%}{note}"]
            table.append([recipe.name, f"{found.accuracy:.1%}", *cells])
    print(markdown(table))


if __name__ == "__main__":
    main()
