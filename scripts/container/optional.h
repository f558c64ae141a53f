/* What libplace.so takes from libdl and libpthread before glibc 2.34. An image may lack those
 * libraries, and its programs must start all the same. The image's build includes this everywhere.
 */
#pragma once

#pragma weak dlerror
#pragma weak dlinfo
#pragma weak dlopen
#pragma weak dlvsym
#pragma weak pthread_attr_getaffinity_np
#pragma weak pthread_attr_setstacksize
#pragma weak pthread_getcpuclockid
#pragma weak pthread_join
#pragma weak pthread_key_create
#pragma weak pthread_mutex_trylock
#pragma weak pthread_setspecific
#pragma weak pthread_sigmask
