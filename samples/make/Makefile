ONNX2CPP ?= onnx2cpp
MODEL ?= ../digits/model.onnx
TARGET ?= native
CFLAGS ?= -O2 -Wall

digits: main.c classifier/classifier.json
	$(CC) $(CFLAGS) -Iclassifier main.c classifier/classifier.o $(LDFLAGS) -o $@

# An object needs no C++ compiler. The manifest stands for the whole folder, and the depfile adds any external data.
classifier/classifier.json: $(MODEL)
	$(ONNX2CPP) $(MODEL) --name classifier --target $(TARGET) --emit object --depfile classifier.d

-include classifier.d

.PHONY: clean
clean:
	rm -rf digits classifier classifier.d
