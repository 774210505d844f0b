"""Random structs, set against a program that prints its own layouts."""

import random
import subprocess

import pytest

from cuferry.compile import discovery

NUMBERS = ["char", "bool", "short", "int", "unsigned", "long", "float", "double", "void*", "float3", "float4"]
CONTAINERS = {"unsigned char": 8, "short": 16, "unsigned": 32, "long": 64}
COUNT = 120

ORACLE = """
#include <cstdio>
#include <cstring>
#include "structs.h"
#define WHOLE(S) printf("\\n%s %zu %zu", #S, sizeof(S), alignof(S));
#define PLAIN(S, m) printf(" %s %zu %zu", #m, 8 * __builtin_offsetof(S, m), 8 * sizeof(S::m));
#define BITS(S, m) { alignas(S) static unsigned char b[sizeof(S)]; ((S*)b)->m = -1; size_t n = 0, last = 0; \\
    for (size_t i = 0; i < 8 * sizeof(S); ++i) if (b[i / 8] >> i % 8 & 1) ++n, last = i; \\
    printf(" %s %zu %zu", #m, last + 1 - n, n); }
"""


def generate(seed):
    """The source, the calls that print each struct, and the structs that have a planted difference."""
    rng = random.Random(seed)
    source, members, planted, weight, unions = ["#include <vector_types.h>"], {}, set(), {}, set()
    for n in range(COUNT):
        name, lines = f"S{n}", []
        small = [other for other in members if weight[other] < 12]
        union, pack = rng.random() < 0.1, rng.choice([None] * 5 + [1, 2, 4])
        # nvcc 13.0 can misplace what follows a packed bit-field in a base's padding; see test_forms.
        bases = (
            []
            if union or pack or rng.random() < 0.7
            else [b for b in rng.sample(small, len(small[:1])) if b not in unions]
        )
        members[name] = [member for base in bases for member in members[base]]
        used = list(bases)
        for at in range(rng.randint(1, 7)):
            member, kind, choice = f"m{n}_{at}", "PLAIN", rng.random()
            if choice < 0.2:
                kind, (container, bits) = "BITS", rng.choice(list(CONTAINERS.items()))
                lines.append(f"{container} {member} : {rng.randint(1, bits)};")
            elif choice < 0.35 and small:
                used.append(rng.choice(small))
                lines.append(f"{used[-1]}{rng.choice(['', '', '*'])} {member};")
            elif choice < 0.38:
                planted.add(name)
                ours, theirs = rng.sample(["short", "int", "float", "double"], 2)
                lines.append(f"#ifdef DEVICE\n{theirs} {member};\n#else\n{ours} {member};\n#endif")
            else:
                align = "alignas(32) " * (pack is None and rng.random() < 0.05)
                lines.append(f"{align}{rng.choice(NUMBERS)} {member}{rng.choice(['', '', '[3]', '[2][2]'])};")
            lines += ["private:"] * (not union and rng.random() < 0.05)
            members[name].append((kind, member))
        weight[name] = len(lines) + 2 * sum(weight[other] for other in used)
        planted |= {name} if planted & set(used) else set()
        unions |= {name} if union else set()
        head = f"{'union' if union else 'struct'} {name}{''.join(f' : {base}' for base in bases)} {{"
        source += [f"#pragma pack({pack or ''})", head, *lines, "};", "#pragma pack()"]
    calls = "".join(
        f"WHOLE({s})" + "".join(f"{kind}({s}, {m})" for kind, m in own) for s, own in members.items()
    )
    return "\n".join(source) + "\n", calls, planted


def printed(*flags):
    toolkit = discovery.cuda_includes(discovery.nvcc())[0]
    command = [*discovery.host_compiler().command, "-w", "-fno-access-control", f"-I{toolkit}", *flags]
    subprocess.run([*command, "oracle.cpp", "-o", "oracle"], check=True)
    lines = (
        subprocess.run(["./oracle"], check=True, capture_output=True, text=True).stdout.strip().splitlines()
    )
    return {line.split()[0]: line.split()[1:] for line in lines}


def reported(side):
    words = [side["size"], side["align"]]
    for member in side["members"]:
        words += [member["name"], *(member["bits"] or (8 * member["offset"], 8 * member["size"]))]
    return list(map(str, words))


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.thorough
def test_the_figures_are_the_compilers(check, write, seed):
    source, calls, planted = generate(seed)
    write("structs.h", source)
    write("oracle.cpp", f"{ORACLE}int main() {{ {calls} }}")
    run = check("structs.h", "--device-flags=-DDEVICE", "--no-fix")
    host, device = printed(), printed("-DDEVICE")
    assert (run.status, len(run.types)) == (1, COUNT)
    for name, entry in run.types.items():
        assert list(map(reported, entry["sides"])) == [host[name], device[name], device[name]], name
    assert {name for name, entry in run.types.items() if not entry["agree"]} == planted
    assert 0 < len(planted) < COUNT
