/* Throws and catches, as libraries do all day. */
#include <stdexcept>

extern "C" int throw_and_catch() {
    try {
        throw std::runtime_error("expected");
    } catch (const std::exception &) {
        return 1;
    }
}
