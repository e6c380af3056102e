#include <anear/anear.hpp>

int main() { return anear::Runtime().status().jemalloc ? 0 : 1; }
