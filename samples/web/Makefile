ONNX2CPP ?= onnx2cpp
CLANG ?= clang
MODEL ?= ../digits/model.onnx
OUT ?= site
FLAGS = --target=wasm32 -O2 -Wall -msimd128 -mbulk-memory -ffreestanding -nostdlib -Wl,--no-entry,--strip-all

$(OUT)/index.html: index.html digits.js $(OUT)/module.js
	cp index.html digits.js $(OUT)

# As text in a script, the module loads without a server. From a server, fetch the .wasm instead.
$(OUT)/module.js: $(OUT)/classifier.wasm
	printf 'const MODULE = "%s";\n' "$$(base64 < $< | tr -d '\n')" > $@

$(OUT)/classifier.wasm: exports.c $(OUT)/classifier/classifier.json
	$(CLANG) $(FLAGS) -I$(OUT)/classifier exports.c $(OUT)/classifier/*.cpp -o $@

$(OUT)/classifier/classifier.json: $(MODEL)
	$(ONNX2CPP) $(MODEL) --name classifier --target wasm32 -o $(OUT)/classifier
