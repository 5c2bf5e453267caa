"""Greedy generation in fp32."""

from contextlib import ExitStack

from contest import Table, note
from generation_peers import llama_cpp_entrant, transformers_entrant
from options import Options, model_folder
from ours import model_worker
from tokenizers import Tokenizer

PROMPT = "Here is a long story. Once upon a time, in a lighthouse at the edge of the sea, there lived"
NEW_TOKENS = 64


def run(options: Options) -> bool:
    table = Table(f"Greedy generation, {options.decoder}", options.threads, options.rounds, tolerance=0)
    folder = model_folder(options.decoder)
    with ExitStack() as stack:
        worker = model_worker(stack, options, "generate", folder, max_tokens=NEW_TOKENS)
        entrants = [worker.entrant(lambda number: [PROMPT])]
        if options.wants_peer("Transformers"):
            prompt_ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPT).ids
            entrants.append(transformers_entrant(folder, prompt_ids, NEW_TOKENS))
        if options.llama_cpp and options.wants_peer("llama.cpp"):
            entrants.append(llama_cpp_entrant(options, options.llama_cpp, folder, PROMPT, NEW_TOKENS))
        row = table.add(f"{NEW_TOKENS} tokens", entrants)
        row |= {f"ratio to {peer.engine}": f"{peer.median / entrants[0].median:.2f}" for peer in entrants[1:]}
    if options.llama_cpp:
        options.keep("generation", "generating", table.results.values())
    else:
        note("not stored: generation needs --llama-cpp, the faster of its peers")
    return table.print()
