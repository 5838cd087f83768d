# The demo's consumer is built on the C client library, so the binary links that in. Every global
# name of the library starts with retryd_, and of the daemon's only those of the codec that they share.

DEMO_CLIENT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard clients/c/src/*.c))

OBJECTS  += $(DEMO_CLIENT)
INCLUDES += -Iclients/c/include

$(BUILD)/retryd $(UNIT_TESTS:%=$(BUILD)/%): $(DEMO_CLIENT)

-include $(wildcard $(BUILD)/obj/clients/c/src/*.d)
