/* The bits of CONNECT and SUBSCRIBE, for the files of this folder that read and write them. */
#pragma once

#define LEVEL_BRIDGE 0x80

#define CONNECT_RESERVED       0x01
#define CONNECT_CLEAN_START    0x02
#define CONNECT_WILL           0x04
#define CONNECT_WILL_QOS_SHIFT 3
#define CONNECT_WILL_RETAIN    0x20
#define CONNECT_PASSWORD       0x40
#define CONNECT_USER_NAME      0x80

#define OPTION_NO_LOCAL              0x04
#define OPTION_RETAIN_AS_PUBLISHED   0x08
#define OPTION_RETAIN_HANDLING_SHIFT 4
#define OPTION_RETAIN_HANDLING_MASK  0x03
#define OPTIONS_OF_VERSION_5         0x3f
