import pytest

from cuferry.reflect.mangling import demangle


@pytest.mark.parametrize(
    ("symbol", "spelled", "unqualified"),
    [
        ("in_c", "in_c", "in_c"),
        ("_ZN2ns1kIfEEvPT_S1_", "ns::k<float>(float*, float)", "k<float>"),
        ("_ZN41_GLOBAL__N__42ac2a5f_9_source_cu_ce6bce522akEPi", "ak(int*)", "ak"),
        ("_Z2sfIfEN6enableIXgtstT_Li2EEvE4typeEPS1_", "sf<float>(float*)", "sf<float>"),
        ("_Z2fpPFffEPA3_i", "fp(float (*)(float), int (*) [3])", "fp"),
        # How CUDA 12 names a struct in debug information.
        ("_ZN7cuferry4spanIKN3geo4MeshEEE", "cuferry::span<geo::Mesh const>", "span<geo::Mesh const>"),
    ],
)
def test_names_as_the_source_spells_them(symbol, spelled, unqualified):
    name = demangle(symbol)
    assert (str(name), name.unqualified) == (spelled, unqualified)
