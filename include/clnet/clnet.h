// The whole public API of libclnet.
#ifndef CLNET_CLNET_H
#define CLNET_CLNET_H

#include <clnet/data.h>
#include <clnet/device.h>
#include <clnet/doctor.h>
#include <clnet/file.h>
#include <clnet/graph.h>
#include <clnet/infer.h>
#include <clnet/model.h>
#include <clnet/network.h>
#include <clnet/profile.h>
#include <clnet/session.h>
#include <clnet/simulate.h>
#include <clnet/status.h>
#include <clnet/sweep.h>
#include <clnet/team.h>
#include <clnet/train.h>
#include <clnet/tune.h>
#include <clnet/utility.h>

#endif
