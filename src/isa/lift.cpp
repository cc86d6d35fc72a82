#include "isa/lift.h"

namespace margay::isa {

Form lifting::make_form(LaneFunction function, std::span<const Role> results, std::span<const Role> sources,
                        Modes modes) {
  Form form{.roles = {results.begin(), results.end()}, .function = function, .modes = modes};
  form.roles.insert(form.roles.end(), sources.begin(), sources.end());
  form.operation.lanes = LaneUse::kOwnLane;
  return form;
}

std::optional<Form> with_flow(Flow flow, std::optional<Form> form) {
  if (form) form->flow = flow;
  return form;
}

std::optional<Form> with_types(std::initializer_list<ptx::Type> types, std::optional<Form> form) {
  if (!form) return form;
  auto role = form->roles.begin();
  for (const ptx::Type type : types) (role++)->type = type;
  return form;
}

std::optional<Form> with_group(unsigned first, unsigned count, std::optional<Form> form) {
  if (!form) return form;
  if (form->rows == 0) form->rows = form->roles.size();
  form->roles.erase(form->roles.begin() + first + 1, form->roles.begin() + first + count);
  return form;
}

}  // namespace margay::isa
