"""Call one function of an IREE module for each request of the `command` protocol.

A prompt that is a JSON list holds the arguments themselves. Any other prompt seeds random ones.
"""

import argparse
import json
import re
import sys
import zlib

import iree.runtime as runtime
import numpy

DTYPES = {"f": "float", "i": "int", "si": "int", "ui": "uint"}
# Random integers are usually token ids or indices, so they stay small.
INTEGERS_BELOW = 8
# An even spread of a larger result: enough to see a fault, and small enough to store.
MOST_VALUES = 4096


def declared_inputs(function):
    arguments = function.reflection.get("iree.abi.declaration", "").partition("->")[0]
    if not arguments:
        sys.exit("The module does not declare its arguments. Give them in the `inputs` parameter.")
    return re.findall(r"tensor<([^>]*)>", arguments)


def parse_input(text):
    match = re.fullmatch(r"((?:\d+x)*)(f|i|si|ui)(8|16|32|64)", text)
    if not match:
        sys.exit(f"Cannot make an input {text}. Give fixed sizes in `inputs`, such as 4x16xf32.")
    return [int(size) for size in match[1].split("x")[:-1]], DTYPES[match[2]] + match[3]


def arguments_for(prompt, inputs):
    if prompt.startswith("["):
        given = zip(json.loads(prompt), inputs, strict=True)
        return [numpy.array(value, dtype).reshape(shape) for value, (shape, dtype) in given]
    random = numpy.random.default_rng(zlib.crc32(prompt.encode()))
    return [
        random.standard_normal(shape).astype(dtype)
        if dtype.startswith("float")
        else random.integers(INTEGERS_BELOW, size=shape).astype(dtype)
        for shape, dtype in inputs
    ]


def values_of(results):
    results = results if isinstance(results, (tuple, list)) else [results]
    values = numpy.concatenate([numpy.asarray(each).astype(float).ravel() for each in results])
    kept = values[:: -(-len(values) // MOST_VALUES)].copy()
    if not numpy.isfinite(values).all() and numpy.isfinite(kept).all():
        kept[-1] = values[~numpy.isfinite(values)][0]
    return kept.tolist()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("module")
    parser.add_argument("--function", default="main")
    parser.add_argument("--inputs", default="")
    parser.add_argument("--device", default="local-sync")
    options = parser.parse_args()
    config = runtime.Config(device=runtime.get_device(options.device))
    module = runtime.VmModule.mmap(config.vm_instance, options.module)
    function = runtime.load_vm_module(module, config)[options.function]
    declared = options.inputs.split() or declared_inputs(function.vm_function)
    inputs = [parse_input(text) for text in declared]
    for line in sys.stdin:
        request = json.loads(line)
        values = values_of(function(*arguments_for(request["prompt"], inputs)))
        print(json.dumps({"id": request["id"], "text": "", "values": values}), flush=True)


if __name__ == "__main__":
    main()
