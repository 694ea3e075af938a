// The whole public API of libclnet.
#ifndef CLNET_CLNET_H
#define CLNET_CLNET_H

#include <clnet/device.h>
#include <clnet/graph.h>
#include <clnet/session.h>
#include <clnet/status.h>

#endif
