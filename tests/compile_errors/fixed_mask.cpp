// error: Fixed takes the indices
#include <residua/core/bounds.hpp>

int main() { const residua::Fixed mask{false, false, true}; }
