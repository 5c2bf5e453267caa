"""Text classification."""

from corpus import SST2
from encoder_contest import TOLERANCES, compare, workloads
from encoder_peers import Checkpoint
from options import Options, model_folder


def run(options: Options) -> bool:
    checkpoint = Checkpoint(options, model_folder(options.model))
    chosen = workloads(checkpoint, "1x16,1x128,1x512,8x128,32x24", ("SST-2 dev", SST2, None))
    return compare("classification", checkpoint, chosen, TOLERANCES)
