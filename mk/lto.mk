# Link-time optimisation of the path that a message takes, in the shipped tool and the kernels.
#
# The rest would gain nothing, and stays out so that links are short and the worker's are plain. Code is generated
# again only for the files that a change reaches.

LTO_SOURCES := $(call sources,src/mqtt src/broker src/edge src/net) src/node/turn.c src/tls/records.c src/tls/keys.c \
    $(addprefix src/base/,buffer.c channel.c hash.c table.c timer.c utf8.c)
LTO_OBJECTS := $(foreach variant,host $(ARCHES),$(call objects,$(variant),$(LTO_SOURCES)))

$(LTO_OBJECTS): private CFLAGS_FILE += -flto=thin
$(LTO_OBJECTS): mk/lto.mk

LTO_LDFLAGS := --thinlto-cache-dir=build/lto --thinlto-cache-policy=cache_size_bytes=256m
