// Which of a routine's results come of unset inputs. The routine itself tells: it runs on copies of its arguments in
// which each unset element is a NaN. So padding that is multiplied along with the rest spoils only its own results.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "libraries/declaration.h"

namespace margay::libraries {
namespace {

struct PieceCopy {
  const Argument& argument;
  const Piece& piece;
  std::vector<std::byte> bytes;

  // Calls `visit(where the program has it, its copy)` for each element that the routine uses, or each part of a complex
  // one, leaving out rows that `skip` names.
  template <class Visit>
  void for_each_element(const sched::RangeTest& skip, Visit visit) {
    const std::size_t size = size_of(real_of(argument.type));
    const memory::Allocation* allocation = piece.bounds.region.allocation.get();
    for (const sched::Effect& effect : effects_of(argument, piece)) {
      effect.for_each_range([&](std::uint64_t start, std::uint64_t length) {
        if (skip && skip({allocation, start, length})) return;
        for (std::uint64_t at = start; at < start + length; at += size) {
          visit(sched::Range{allocation, at, size}, &bytes[at - piece.bounds.start()]);
        }
      });
    }
  }
};

// False if an unset element is of a type that has no NaN.
bool mark_unset(PieceCopy& copy, const sched::RangeTest& is_defined) {
  const Type real = real_of(copy.argument.type);
  bool marked = true;
  copy.for_each_element(is_defined, [&](const sched::Range& element, std::byte* value) {
    if (is_defined(element)) return;
    marked = marked && !is_integer(real);
    store(real, value, 0, std::numeric_limits<double>::quiet_NaN());
  });
  return marked;
}

void gather_spoilt(PieceCopy& copy, std::vector<sched::Range>& spoilt) {
  const Type real = real_of(copy.argument.type);
  copy.for_each_element(nullptr, [&](const sched::Range& element, const std::byte* value) {
    if (!is_integer(real) && !std::isnan(load(real, value).real())) return;
    const bool adjoins = !spoilt.empty() && spoilt.back().allocation == element.allocation &&
                         spoilt.back().start + spoilt.back().length == element.start;
    if (adjoins) {
      spoilt.back().length += element.length;
    } else {
      spoilt.push_back(element);
    }
  });
}

}  // namespace

std::optional<std::vector<sched::Range>> run_trial(const Declaration& declared, const Located& located,
                                                   const sched::RangeTest& is_defined) {
  if (std::ranges::any_of(declared.arguments, [](const Argument& each) { return each.host_result != nullptr; })) {
    return std::nullopt;
  }
  Operands operands = located.operands;
  std::vector<PieceCopy> copies;
  copies.reserve(located.pieces.size());
  for (const Piece& piece : located.pieces) {
    const Argument& argument = declared.arguments[piece.argument];
    const std::byte* original = piece.bounds.region.bytes();
    copies.push_back({argument, piece, {original, original + piece.bounds.span()}});
    if (piece.bounds.reads() && !mark_unset(copies.back(), is_defined)) return std::nullopt;
    Operands::Place& place = operands.places[piece.argument];
    std::byte*& first = argument.layout.indirect ? place.batches[piece.batch] : place.first;
    first = copies.back().bytes.data() + (first - original);
  }
  declared.body(operands);
  std::vector<sched::Range> spoilt;
  for (PieceCopy& copy : copies) {
    if (copy.piece.bounds.writes()) gather_spoilt(copy, spoilt);
  }
  return spoilt;
}

}  // namespace margay::libraries
