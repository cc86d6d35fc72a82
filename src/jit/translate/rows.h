// The registers while one basic block is translated. A result stays out of its row until something needs it there,
// and only then is it blended with the values of lanes that wait elsewhere.
#pragma once

#include <map>

#include "jit/plan.h"
#include "jit/translate/values.h"

namespace margay::jit {

class Rows {
 public:
  // `shared` are the rows that waiting lanes need, and `lanes` are those that run.
  Rows(ir::Builder& ir, Values& values, const Shapes& shapes, std::vector<Shape> stored, const RowSet& shared,
       ir::Value lanes);

  Value read(RowId row, bool wide);
  void write(RowId row, Value value);
  bool is_defined(RowId row) const { return held_.contains(row) || stored_[row].form != Shape::Form::kUndefined; }
  bool is_shared(RowId row) const { return shared_->has(row); }
  // How the row lies in memory.
  const Shape& stored(RowId row) const { return stored_[row]; }
  ir::Value address_of(RowId row) const;

  // These store the results that are `live`, and forget those that are not.
  void flush(const RowSet& live);
  void flush_scalars(const RowSet& live);
  // These two pass over indexed addresses, which mostly die at their access.
  void flush_vectors();
  unsigned unflushed_vectors(const RowSet& live) const;
  // Vectors are cheaper to load again than to keep across a call or a branch.
  void forget_flushed_vectors();

  // Stores a flushed row in a shape that is no more precise than its own.
  void reshape(RowId row, const Shape& shape);
  // Lays the row out as the interpreter would have it.
  void expose(RowId row);
  // The interpreter's code has written the row.
  void note_written(RowId row, bool wide);

 private:
  struct Held {
    Value value;
    bool flushed = false;
    bool for_all_lanes = false;  // and not just for those that run
  };

  Value load(RowId row);
  void store(RowId row, const Value& value);
  void flush(RowId row, Held& held);

  ir::Builder* ir_;
  Values* values_;
  unsigned segments_;
  std::vector<Shape> stored_;
  const RowSet* shared_;
  ir::Value lanes_;
  std::map<RowId, Held> held_;
};

}  // namespace margay::jit
