// Writes the structs of hipemu/core.h that describe a source file to the runtime.
#include <llvm/Demangle/Demangle.h>

#include <cstdlib>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

class Tables {
 public:
  explicit Tables(llvm::Module& module) : module_(module), builder_(module.getContext()) {}

  Constant* text(StringRef letters) { return text_constant(module_, letters); }
  Constant* number(std::uint64_t value) { return builder_.getInt32(value); }
  static Constant* record(ArrayRef<Constant*> fields) { return ConstantStruct::getAnon(fields); }
  Constant* array(ArrayRef<Constant*> records) { return constant_array(module_, records); }

  Constant* kernel(Function& function, const LdsLayout& lds) {
    const StringRef symbol = function.getName().drop_front(kDevicePrefix.size());
    const auto [name, parameters] = declaration_of(symbol.str());
    std::vector<Constant*> arguments, arrays;
    Function* run = make_entry(function, arguments);
    arrays.reserve(lds.arrays.size());
    for (const PlacedArray& array : lds.arrays) {
      arrays.push_back(record({text(array.name), number(array.offset), number(array.bytes)}));
    }
    unsigned most_threads = 1024;
    const Attribute bounds = function.getFnAttribute("amdgpu-flat-work-group-size");
    if (bounds.isValid()) to_integer(bounds.getValueAsString().split(',').second, most_threads);
    return record({text(symbol), text(name), text(parameters), run, array(arguments), array(arrays),
                   number(arguments.size()), number(arrays.size()), number(lds.static_bytes),
                   number(lds.dynamic_offset), number(most_threads)});
  }

  Constant* variable(GlobalVariable& variable) {
    return record(
        {text(variable.getName().drop_front(kDevicePrefix.size())), &variable,
         builder_.getInt64(variable.getDataLayout().getTypeAllocSize(variable.getValueType()))});
  }

 private:
  static std::pair<std::string, std::string> declaration_of(const std::string& symbol) {
    ItaniumPartialDemangler demangler;
    if (demangler.partialDemangle(symbol.c_str())) return {symbol, ""};
    const auto taken = [](char* letters) {
      std::string part = letters != nullptr ? letters : "";
      std::free(letters);
      constexpr std::string_view kAnonymous = "(anonymous namespace)::";
      for (std::size_t at = 0; (at = part.find(kAnonymous)) != std::string::npos;) {
        part.erase(at, kAnonymous.size());
      }
      return part;
    };
    return {taken(demangler.getFunctionName(nullptr, nullptr)),
            taken(demangler.getFunctionParameters(nullptr, nullptr))};
  }

  // A function that calls the kernel with the arguments that the launch has packed.
  Function* make_entry(Function& kernel, std::vector<Constant*>& fields) {
    Function* entry =
        Function::Create(FunctionType::get(builder_.getVoidTy(), {builder_.getPtrTy()}, false),
                         GlobalValue::InternalLinkage, "run", module_);
    Builder body(BasicBlock::Create(module_.getContext(), "", entry));
    const DataLayout& layout = module_.getDataLayout();
    std::vector<Value*> values;
    std::uint64_t end = 0;
    for (Argument& parameter : kernel.args()) {
      Type* by_reference = parameter.getParamByRefType();
      Type* type = by_reference != nullptr ? by_reference : parameter.getType();
      const std::uint64_t offset = alignTo(end, layout.getABITypeAlign(type));
      const std::uint64_t bytes = layout.getTypeStoreSize(type);
      Value* address = body.CreateConstGEP1_64(body.getInt8Ty(), entry->getArg(0), offset);
      values.push_back(by_reference != nullptr
                           ? body.CreateAddrSpaceCast(address, parameter.getType())
                           : body.CreateLoad(type, address));
      fields.push_back(record({text(""), number(offset), number(bytes)}));
      end = offset + bytes;
    }
    kernel.setCallingConv(CallingConv::C);
    body.CreateCall(&kernel, values)->setIsNoInline();
    body.CreateRetVoid();
    return entry;
  }

  llvm::Module& module_;
  Builder builder_;
};

}  // namespace

void add_tables(llvm::Module& module, const LdsLayouts& layouts, const Options& options) {
  std::vector<GlobalObject*> named;
  for (GlobalObject& symbol : module.global_objects()) {
    if (!symbol.isDeclaration() && !symbol.hasLocalLinkage() && !symbol.hasAppendingLinkage())
      named.push_back(&symbol);
  }
  Tables tables(module);
  std::vector<Constant*> kernels, variables;
  for (GlobalObject* symbol : named) {
    if (auto* variable = dyn_cast<GlobalVariable>(symbol)) {
      // The host may write to __constant__ memory.
      if (variable->isExternallyInitialized()) variable->setConstant(false);
      variable->setSection("");
      variables.push_back(tables.variable(*variable));
    } else if (auto* function = cast<Function>(symbol); is_kernel(*function)) {
      kernels.push_back(tables.kernel(*function, layouts.at(function)));
    }
    if (symbol->hasWeakODRLinkage() || !options.relocatable) {
      symbol->setLinkage(GlobalValue::InternalLinkage);
    } else {
      symbol->setVisibility(GlobalValue::HiddenVisibility);
    }
  }
  Constant* description =
      Tables::record({tables.text(options.module_id), tables.text(options.target->name),
                      tables.array(kernels), tables.array(variables), tables.number(kernels.size()),
                      tables.number(variables.size()), tables.number(options.wave_size)});
  add_to_section(module, "hipemu_modules", {description});
}

}  // namespace hipemu::lower
