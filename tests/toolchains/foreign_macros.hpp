// Residua must compile wherever Eigen does, which includes a unit with the min and max macros of <windows.h>.

// libstdc++ would remove those macros, and cannot stand them. So it comes first, and then acts as libc++ and
// Microsoft's library do.
#if __has_include(<bits/stdc++.h>)
#include <bits/stdc++.h>
#endif

#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))

#include <residua/residua.hpp>
#include <residua/sparse.hpp>

#if !defined(min) || !defined(max)
#error "The caller's macros were not put back."
#endif
