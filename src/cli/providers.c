/* The providers that `longpole` has. They are listed up here so that the layers below need not know
 * them. The first is the default. */
#include "providers/provider.h"

#define PROVIDERS(ROW) ROW(local) ROW(static) ROW(netns) ROW(openstack) ROW(kubernetes)

LP_DEFINE_PROVIDERS(PROVIDERS)
