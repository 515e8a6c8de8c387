#include "tools/onnx2cpp/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "onnx2cpp/catalog.h"
#include "onnx2cpp/error.h"
#include "onnx2cpp/tensor_file.h"
#include "tools/onnx2cpp/arguments.h"
#include "tools/onnx2cpp/help.h"

namespace onnx2cpp::cli {
namespace {

constexpr const char* kModelGroup = "Model options";
constexpr const char* kCodeGroup = "Code options";

/// An option that may be repeated. It takes one value each time, so it cannot swallow the model's name.
CLI::Option* add_repeated(CLI::App& app, const std::string& option, const std::string& form,
                          const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto take_or_explain = [=](const std::string& text) {
    try {
      take(text);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{} {}: {}", option, text, error.what()));
    }
  };
  return app.add_option_function<std::string>(option, take_or_explain, help)
      ->type_name(form)
      ->trigger_on_parse();
}

/// An option of the form NAME=VALUE that fills `values`.
template <typename Value, typename Parse>
CLI::Option* add_assignments(CLI::App& app, const std::string& option, const std::string& form,
                             const std::string& help, std::map<std::string, Value>& values, Parse parse) {
  return add_repeated(app, option, form, help, [&values, parse](const std::string& text) {
    const auto [name, value] = split_assignment(text);
    if (!values.emplace(name, parse(value)).second) throw UsageError("that name already has a value");
  });
}

void add_compile_options(CLI::App& app, Request& request) {
  Options& options = request.options;
  ModelOptions& model = options.model;
  app.add_option("MODEL", request.model, "The ONNX file")->type_name("");

  add_assignments(app, "--dim", "NAME=EXTENT",
                  "Fix a symbolic dimension (batch=1), or bound it and leave it to run time (seq=1..256, or "
                  "height=32..640:32 with a step)",
                  model.dims, parse_extent)
      ->group(kModelGroup);
  add_assignments(app, "--shape", "INPUT=SHAPE", "The same by input: image=1x3x224x224, or tokens=1x1..256",
                  model.shapes, parse_shape)
      ->group(kModelGroup);
  add_assignments(app, "--bound", "TENSOR=SHAPE",
                  "The largest shape of a tensor whose extents depend on data: boxes=100x4", model.bounds,
                  parse_bound)
      ->group(kModelGroup);
  add_assignments(app, "--const", "INPUT=VALUE",
                  "Turn an input into a constant: sr=16000, axes=0,2 or a .npy or .pb file", model.constants,
                  [&request](const std::string& text) {
                    auto value = parse_constant(text);
                    if (std::holds_alternative<Tensor>(value)) request.constant_files.emplace_back(text);
                    return value;
                  })
      ->group(kModelGroup);
  add_repeated(app, "--output", "TENSOR", "Cut the graph at this tensor. Repeat it for more outputs",
               [&model](const std::string& name) { model.outputs.push_back(name); })
      ->group(kModelGroup);
  add_assignments(app, "--state", "OUTPUT=INPUT",
                  "Feed an output back as the next call's input; both leave the signature", model.states,
                  std::identity())
      ->group(kModelGroup);
  add_assignments(app, "--custom-op", "[DOMAIN::]OP=FUNCTION",
                  "Compute every node of an operator, known or not, with a C function that you link",
                  model.custom_ops, std::identity())
      ->group(kModelGroup);
  add_assignments(app, "--custom-node", "NODE=FUNCTION", "The same for one node", model.custom_nodes,
                  std::identity())
      ->group(kModelGroup);
  add_assignments(
      app, "--custom-output", "TENSOR=TYPE",
      "What such a function gives, where the file does not say: y=float32[1,frames,8], or y=input0 "
      "for the like of an input. An operator stands for all its outputs",
      model.custom_outputs, parse_custom_output)
      ->group(kModelGroup);

  app.add_option("--name", options.name, "Prefix of files and symbols. Default: the file's stem")
      ->type_name("NAME")
      ->group(kCodeGroup);
  app.add_option(
         "--target", options.target,
         "One of `onnx2cpp targets`, or several with commas, to choose from at run time. Default: native")
      ->type_name("TARGET")
      ->group(kCodeGroup);
  app.add_option_function<std::string>(
         "--weights",
         [&options](const std::string& where) {
           options.weights = where == "file" ? Weights::File : Weights::Embed;
         },
         "Put the weights inside the program (default), or in NAME.weights for the caller to map")
      ->check(CLI::IsMember({"embed", "file"}))
      ->option_text("embed|file")
      ->group(kCodeGroup);
  app.add_option_function<std::string>(
         "--arithmetic",
         [&options](const std::string& type) { options.float16_arithmetic = type == "float16"; },
         "Multiply and add in float16 in dense layers, on Arm CPUs that can. It is lossy")
      ->check(CLI::IsMember({"float32", "float16"}))
      ->option_text("float32|float16")
      ->group(kCodeGroup);
  app.add_option_function<std::string>(
         "--weight-type",
         [&options](const std::string& type) {
           options.weight_type = type == "int8" ? WeightType::Int8 : WeightType::Float16;
         },
         "Store float weights narrower, which loses precision")
      ->check(CLI::IsMember({"float16", "int8"}))
      ->option_text("float16|int8")
      ->group(kCodeGroup);
  app.add_option_function<std::string>(
         "--optimize",
         [&options](const std::string& goal) {
           options.optimize = goal == "ram"    ? Optimize::Ram
                              : goal == "size" ? Optimize::Size
                                               : Optimize::Speed;
         },
         "Make the code fastest (default), its workspace smallest, or the code itself smallest")
      ->check(CLI::IsMember({"speed", "ram", "size"}))
      ->option_text("speed|ram|size")
      ->group(kCodeGroup);
  app.add_option("--max-ram", options.max_ram, "Make the fastest code whose workspace and state fit in BYTES")
      ->check(CLI::NonNegativeNumber)
      ->option_text("BYTES")
      ->group(kCodeGroup);
  app.add_option("--threads", options.threads, "Split work for N threads. Default: 1")
      ->type_name("N")
      ->group(kCodeGroup);
  app.add_option("--tile-rows", options.tile_rows,
                 "Run chains of layers N rows at a time. Default: the compiler chooses")
      ->type_name("N")
      ->group(kCodeGroup);
  add_repeated(app, "--dump-after", "STAGE",
               fmt::format("Print the IR after a stage: {}", fmt::join(stage_names(), ", ")),
               [&options](const std::string& stage) { options.dump_after.insert(stage); })
      ->group(kCodeGroup);
}

CLI::Option* add_inputs(CLI::App& app, Request& request, const std::string& help) {
  return add_assignments(app, "--input", "INPUT=FILE", help, request.input_files, std::identity());
}

CLI::Option* add_seconds(CLI::App& app, Request& request) {
  return app.add_option("--seconds", request.seconds, "How long to measure. Default: 1")
      ->check(CLI::NonNegativeNumber)
      ->option_text("S");
}

CLI::App& add_command(CLI::App& app, Request& request, Command command, const std::string& name,
                      const std::string& help, const std::string& examples) {
  CLI::App& subcommand = *app.add_subcommand(name, help);
  subcommand.group("Commands")->usage("")->footer("Examples:\n" + examples)->callback([&request, command] {
    request.command = command;
  });
  return subcommand;
}

void add_generate(CLI::App& app, Request& request) {
  app.add_option("-o", request.folder, "The output folder. Default: ./NAME")->type_name("DIR");
  const std::map<std::string, Emit> kinds = {
      {"cpp", Emit::Cpp}, {"llvm", Emit::Llvm}, {"object", Emit::Object}};
  app.add_option_function<std::string>(
         "--emit", [&request, kinds](const std::string& kind) { request.emit.kind = kinds.at(kind); },
         "Write NAME.cpp (default), NAME.ll or NAME.o")
      ->check(CLI::IsMember(kinds))
      ->option_text("cpp|llvm|object");
  app.add_option("--triple", request.emit.triple,
                 "The system that llvm and object are for. Default: Linux, or bare metal for Cortex-M")
      ->type_name("TRIPLE");
  app.add_option("--float-abi", request.emit.float_abi, "For llvm and object. Default: the triple's own")
      ->check(CLI::IsMember({"soft", "softfp", "hard"}))
      ->option_text("soft|softfp|hard");
  app.add_option("--weights-section", request.emit.weights_section, "The linker section for the weights")
      ->type_name("NAME");
  app.add_flag("--profile", request.options.profile, "Call the context's profiling hook around each layer");
  app.add_option("--depfile", request.depfile,
                 "Also write a rule for Make or Ninja, with the files that NAME.json depends on")
      ->type_name("FILE");
  app.add_flag("--check", request.check, "Only check the options and read the model, and write nothing");
  CLI::Option* self_test =
      app.add_flag("--self-test", request.emit.self_test,
                   "Add NAME_self_test(), which checks the compiled model on known inputs");
  add_inputs(app, request, "A .npy or .pb file for the self-test, in place of a seeded input")
      ->needs(self_test);
  add_compile_options(app, request);
}

void add_inspect(CLI::App& app, Request& request) {
  CLI::App& inspect = add_command(app, request, Command::Inspect, "inspect",
                                  "Show inputs, outputs, kernels, multiply-adds, RAM and flash",
                                  "  onnx2cpp inspect kws.onnx --target cortex-a76\n"
                                  "  onnx2cpp inspect kws.onnx --html kws.html");
  inspect.add_flag("--json", request.json, "Print JSON");
  CLI::Option* html =
      inspect
          .add_option("--html", request.html,
                      "Also write a page with the fused graph, the workspace and each layer's time")
          ->type_name("FILE");
  add_inputs(inspect, request, "A .npy or .pb file to time the layers on, in place of a seeded input")
      ->needs(html);
  add_seconds(inspect, request)->needs(html);
  add_compile_options(inspect, request);
}

void add_run(CLI::App& app, Request& request) {
  CLI::App& run = add_command(app, request, Command::Run, "run",
                              "Run the model once, and write its outputs as .npy files",
                              "  onnx2cpp run net.onnx --input image=cat.npy -o results");
  add_inputs(run, request, "A .npy or .pb file for an input. Dimensions come from its shape");
  run.add_option("-o", request.folder, "The folder for the outputs. Default: ./NAME_outputs")
      ->type_name("DIR");
  add_compile_options(run, request);
}

void add_verify(CLI::App& app, Request& request) {
  CLI::App& verify = add_command(app, request, Command::Verify, "verify",
                                 "Compare the compiled model with test data or the compiler's evaluator",
                                 "  onnx2cpp verify net/model.onnx --test-data net\n"
                                 "  onnx2cpp verify net.onnx --dim seq=1..256 --per-layer");
  CLI::Option* test_data =
      verify
          .add_option("--test-data", request.test_data,
                      "A test_data_set_N folder, or their parent. Default: seeded inputs")
          ->type_name("DIR");
  add_inputs(verify, request, "A .npy or .pb file in place of a seeded input")->excludes(test_data);
  verify.add_flag("--per-layer", request.per_layer,
                  "Also compare every intermediate tensor with the evaluator");
  verify.add_option("--rtol", request.rtol, "Relative tolerance. Default: 1e-3")
      ->check(CLI::NonNegativeNumber)
      ->option_text("X");
  verify
      .add_option("--atol", request.atol,
                  "Absolute tolerance. Default: 1e-5 of the output's largest magnitude, plus 1e-7")
      ->check(CLI::NonNegativeNumber)
      ->option_text("X");
  verify.add_flag("--json", request.json, "Print JSON");
  add_compile_options(verify, request);
}

void add_bench(CLI::App& app, Request& request) {
  CLI::App& bench =
      add_command(app, request, Command::Bench, "bench", "Time the compiled model on one thread",
                  "  onnx2cpp bench net.onnx --per-layer\n"
                  "  onnx2cpp bench net.onnx --target x86-64-v3 --json");
  add_inputs(bench, request, "A .npy or .pb file in place of a seeded input");
  bench.add_flag("--per-layer", request.options.profile, "Also time each layer");
  add_seconds(bench, request);
  bench.add_flag("--json", request.json, "Print JSON");
  add_compile_options(bench, request);
}

void add_quantize(CLI::App& app, Request& request) {
  CLI::App& quantize =
      add_command(app, request, Command::Quantize, "quantize",
                  "Make an int8 ONNX model of a float32 one, and show its error",
                  "  onnx2cpp quantize net.onnx --calibration samples -o net_int8.onnx\n"
                  "  onnx2cpp quantize net.onnx --calibration samples -o out.onnx --keep-float conv1");
  QuantizeOptions& options = request.quantize;
  quantize.add_option("MODEL", request.model, "The ONNX file")->type_name("");
  quantize
      .add_option_function<std::string>(
          "--calibration", [&options](const std::string& folder) { options.calibration = folder; },
          "Typical inputs: a .npy or .pb file for each sample, or a subfolder with a file for each input")
      ->type_name("DIR")
      ->required();
  quantize.add_option("-o", request.quantized_model, "The ONNX file to write")->type_name("FILE")->required();
  add_repeated(quantize, "--keep-float", "NODE", "Leave this layer in float. Repeat it for more",
               [&options](const std::string& name) { options.keep_float.insert(name); });
  add_assignments(
      quantize, "--dim", "NAME=EXTENT",
      "Bound a dimension in which the samples differ (seq=1..256), to compile once for all of them",
      options.dims, parse_extent);
}

void add_lists(CLI::App& app, Request& request) {
  add_command(app, request, Command::Ops, "ops", "List the supported operators", "  onnx2cpp ops | grep Conv")
      .add_flag("--markdown", request.markdown, "Print a Markdown page");
  add_command(app, request, Command::Targets, "targets", "List the targets", "  onnx2cpp targets --markdown")
      .add_flag("--markdown", request.markdown, "Print a Markdown table");
}

CommandHelp describe(const CLI::App& app) {
  CommandHelp command{app.get_parent() ? app.get_name() : "", app.get_description(), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      command.takes_model = true;
      continue;
    }
    std::string value = option->get_option_text();
    if (value.empty() && option->get_items_expected_max() > 0) value = option->get_type_name();
    const std::string& group = option->get_group();
    command.options.push_back({option->get_name(), value, option->get_description(),
                               group == kModelGroup || group == kCodeGroup ? group : ""});
  }
  return command;
}

/// Serves `--man` and `--complete`, whose words are no command line that could be parsed.
bool print_derived_help(const CLI::App& app, const std::vector<std::string>& words) {
  if (words.empty() || (words[0] != "--man" && words[0] != "--complete")) return false;
  std::vector<CommandHelp> commands = {describe(app)};
  for (const CLI::App* command : app.get_subcommands(nullptr)) commands.push_back(describe(*command));
  if (words[0] == "--man") {
    fmt::print("{}", manual_page(commands));
  } else {
    for (const std::string& each : completions(commands, std::span(words).subspan(1)))
      fmt::println("{}", each);
  }
  return true;
}

}  // namespace

std::optional<Request> parse_command_line(int argc, const char* const* argv) {
  Request request;
  CLI::App app("Compiles an ONNX model to standalone C++, LLVM IR or an object file.", "onnx2cpp");
  app.usage("Usage: onnx2cpp MODEL [OPTIONS]\n       onnx2cpp COMMAND [MODEL] [OPTIONS]");
  app.footer(
      "Examples:\n"
      "  onnx2cpp kws.onnx                     write kws/kws.h, kws/kws.cpp and more\n"
      "  onnx2cpp net.onnx -o gen --target cortex-a76 --dim batch=1\n"
      "  onnx2cpp text.onnx --dim seq=1..256 --emit object\n"
      "  onnx2cpp verify --help                a command's own options\n\n"
      "Exit status: 0 success, 1 verify found a mismatch, 2 wrong usage, 3 the model\n"
      "is unreadable, invalid or unsupported, 70 a bug in the compiler.");
  app.get_formatter()->enable_footer_formatting(false);
  app.set_version_flag("--version", fmt::format("onnx2cpp {}", version()));
  app.require_subcommand(0, 1);
  add_generate(app, request);
  add_inspect(app, request);
  add_run(app, request);
  add_verify(app, request);
  add_bench(app, request);
  add_quantize(app, request);
  add_lists(app, request);
  if (print_derived_help(app, {argv + std::min(argc, 1), argv + argc})) return std::nullopt;

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}. See onnx2cpp --help", error.what()));
  }
  if (request.command != Command::Generate && !app.parse_order().empty()) {
    throw UsageError(
        fmt::format("the command comes first: onnx2cpp {} ...", app.get_subcommands()[0]->get_name()));
  }
  if (request.model.empty() && request.command != Command::Ops && request.command != Command::Targets) {
    throw UsageError("no model was given. See onnx2cpp --help");
  }
  request.inputs = read_input_files(request.model, request.input_files);
  if (request.emit.self_test) request.emit.self_test_inputs = request.inputs;
  return request;
}

}  // namespace onnx2cpp::cli
