// The includes of a program that uses only attention.
#include <attend/nn/rope_attention.hpp>
#include <attend/ops.hpp>
