// Marks what the shared library exports. A static one hides all, so that two copies in one process do not meet.
#pragma once

#ifdef ANEAR_BUILDING_STATIC
#define ANEAR_API
#else
#define ANEAR_API __attribute__((visibility("default")))
#endif
