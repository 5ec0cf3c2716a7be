// error: not their names
#include <residua/core/bounds.hpp>

int main() { const residua::Fixed held{"k"}; }
