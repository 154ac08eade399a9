// The attributes that say what to compile a kernel for, how to schedule it, and how to launch it.
// Annotations.h lists the names under which they stand on modules and ops.

#ifndef BLOCK_ATTRIBUTES_TD
#define BLOCK_ATTRIBUTES_TD

include "dialect/Base.td"

// An attribute that is written as named fields. A field that has its default is left out.
class Block_Record<string name, string keyword> : AttrDef<Block_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

class Block_Number<string summary> : AttrParameter<"int64_t", summary>;
class Block_NumberOr<int default, string summary>
    : DefaultValuedParameter<"int64_t", !cast<string>(default), summary>;
class Block_Flag<string summary, string default = "false">
    : DefaultValuedParameter<"bool", default, summary>;
class Block_List<string summary> : AttrParameter<"::mlir::DenseI64ArrayAttr", summary>;

//===----------------------------------------------------------------------===//
// The target
//===----------------------------------------------------------------------===//

def Block_TargetAttr : Block_Record<"Target", "target"> {
  let summary = "What a module is compiled for, and the options of its launch";
  let description = [{
    `--block-set-target` puts it on the module as `block.target`.

    ```mlir
    #block.target<chip = "sm_90", num_warps = 4, num_stages = 3>
    ```
  }];
  let parameters = (ins
    StringRefParameter<"cpu, or a GPU such as sm_90">:$chip,
    Block_Number<"the warps that the kernel's author asked for">:$num_warps,
    Block_Number<"the tiles that a loop is asked to load ahead">:$num_stages,
    Block_Flag<"whether the launch's strides allow tensor maps", "true">:$tma,
    Block_Flag<"whether pairs of blocks may share their loads">:$multicast,
    Block_NumberOr<0, "shared memory that rings must leave free">:$reserved_bytes);
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// The schedule
//===----------------------------------------------------------------------===//

class Block_Choice<string summary> : Block_NumberOr<-1, summary>;

def Block_ChoicesAttr : Block_Record<"Choices", "choices"> {
  let summary = "The few numbers that a whole schedule follows from";
  let description = [{
    It stands on the module as `block.choices`. The planner keeps those that it is given, and fills
    in the others. The launch option `schedule` has the same names.

    ```mlir
    #block.choices<warps = 8, producers = 0>
    ```
  }];
  let parameters = (ins
    Block_Choice<"the warps that compute">:$warps,
    Block_Choice<"the most slots of a ring">:$stages,
    Block_Choice<"1 if further warps fill the rings, 0 if not">:$producers,
    Block_Choice<"blocks that must fit a multiprocessor together, or 0">:$blocks,
    Block_Choice<"the most registers of a thread, or 0">:$registers,
    Block_Choice<"0 if a block runs one program; else how many times as many blocks as fit the "
                 "device loop over all programs">:$persistent,
    Block_Choice<"how many rows of programs a persistent kernel runs column by column">:$order,
    Block_Choice<"programs that one block runs at once">:$merge,
    Block_Choice<"iterations of a loop of dots that run as one">:$iterations,
    Block_Choice<"registers for the loads of a loop's next iteration">:$prefetch,
    Block_Choice<"1 if a persistent block takes whichever program is next, 0 if its share is fixed">
        :$dynamic,
    Block_Choice<"1 if producers also load tiles that join a dot's result, where they can">:$addends);
  let genVerifyDecl = 1;
}

def Block_ScheduleAttr : Block_Record<"Schedule", "schedule"> {
  let summary = "The choices that hold for a whole kernel";
  let description = [{
    `--block-plan-schedule` puts it on the module as `block.schedule`, along with a plan for each
    dot, feed and loop. It leaves a module alone that has one already, but for dots that have no
    plan. So a schedule can be written by hand.

    ```mlir
    #block.schedule<warps = 8, producer_warps = 4, persistent = true,
                    consumer_registers = 232, producer_registers = 40>
    ```
  }];
  let parameters = (ins
    Block_Number<"the warps that compute">:$warps,
    Block_NumberOr<0, "further warps, which only fill rings">:$producer_warps,
    Block_Flag<"whether each block loops over programs">:$persistent,
    Block_Flag<"whether the target's `multicast` would change the plan">:$could_multicast,
    Block_NumberOr<0, "registers of a computing thread, after the producers give theirs up">
        :$consumer_registers,
    Block_NumberOr<0, "registers that a producing thread keeps">:$producer_registers,
    Block_Flag<"whether computing threads derive their offsets anew for each program">
        :$consumers_recompute,
    Block_Flag<"whether producing threads do">:$producers_recompute,
    Block_NumberOr<0, "blocks that must fit a multiprocessor's registers together">:$resident_blocks,
    Block_NumberOr<0, "blocks that should, unless that makes them spill">:$wanted_blocks,
    Block_NumberOr<0, "registers that a computing thread is predicted to need">:$predicted_registers,
    Block_NumberOr<0, "shared memory that rings and operands are predicted to take">
        :$predicted_bytes,
    Block_NumberOr<0, "for uneven programs, how many times as many persistent blocks as fit">:$waves,
    Block_NumberOr<1, "rows of programs that persistent blocks run column by column">:$order,
    Block_NumberOr<0, "the most registers of a thread">:$max_registers,
    Block_Flag<"whether persistent blocks take their programs from a counter">:$dynamic,
    Block_Flag<"whether the producers wait at each store, which their loads may have to see">
        :$meets_at_stores,
    Block_NumberOr<0, "for a dynamic kernel, 1 if programs get longer along a row and -1 if shorter">
        :$growth);
  let genVerifyDecl = 1;
}

def Block_DotPlanAttr : Block_Record<"DotPlan", "dot_plan"> {
  let summary = "How one product is computed";
  let description = [{
    It stands on a `linalg.contract` as `block.dot_plan`. An operand that is not in registers is
    read from shared memory. The other fields describe the product as it is after any swap.

    ```mlir
    #block.dot_plan<kind = warpgroup, warps = [8, 1], lhs_in_registers = true>
    ```
  }];
  let parameters = (ins
    EnumParameter<Block_MmaKind>:$kind,
    Block_List<"how many warps share each axis of the result">:$warps,
    Block_Flag<"whether the transposed product is computed, with the operands exchanged">:$swapped,
    Block_Flag<"whether the left operand is in registers; never for FMA">:$lhs_in_registers,
    Block_Flag<"whether the right one is; only for mma.sync">:$rhs_in_registers,
    Block_NumberOr<256, "the most columns of one wgmma">:$columns);
  let genVerifyDecl = 1;
}

def Block_FeedAttr : Block_Record<"Feed", "feed"> {
  let summary = "Makes a load an asynchronous copy into a ring";
  let description = [{
    It stands on a load as `block.feed`. Producer warps make the copies of kinds `tma` and `async`.
    The loop around the load makes those of kind `inline` itself, `depth - 1` iterations ahead.

    ```mlir
    #block.feed<ring = 0, kind = tma, depth = 4>
    ```
  }];
  let parameters = (ins
    Block_Number<"loads in separate loops or branches share a ring by giving one number">:$ring,
    EnumParameter<Block_RingKind>:$kind,
    Block_Number<"the ring's slots">:$depth,
    Block_Flag<"whether two blocks that need the same tile each load half">:$multicast);
  let genVerifyDecl = 1;
}

def Block_LoopPlanAttr : Block_Record<"LoopPlan", "loop_plan"> {
  let summary = "What a loop may spend to hide latency";
  let description = [{
    It stands on an `scf.for` as `block.loop_plan`. Each field is a permission, which is used as
    far as the order of the loop's ops allows.
  }];
  let parameters = (ins
    Block_Flag<"whether the last wgmma may run in the next iteration">:$delay_last_dot,
    Block_NumberOr<0, "registers for the next iteration's operands, on their way to shared memory">
        :$operand_registers,
    Block_NumberOr<0, "registers for the next iteration's other loads">:$prefetch_registers,
    Block_Flag<"whether its inline rings keep a slot for dots that are still running">:$spare_slot,
    Block_Flag<"whether a warp tests if all its elements take one arm of a function">:$tests_arms,
    Block_Flag<"whether its last wgmma skips the steps along K that are only padding">
        :$trims_last_dot);
}

//===----------------------------------------------------------------------===//
// The launch interface
//===----------------------------------------------------------------------===//

def Block_ArraysAttr : Block_Record<"Arrays", "arrays"> {
  let summary = "The arguments that a kernel may reach memory through";
  let description = "It stands on the module as `block.arrays`.";
  let parameters = (ins
    Block_List<"the numbers of the arguments that it may read through">:$read,
    Block_List<"and of those that it may write through">:$written,
    Block_Flag<"whether it writes through pointers that derive from no argument">:$writes_elsewhere);
}

def Block_TensorMapAttr : Block_Record<"TensorMap", "tensor_map"> {
  let summary = "How the launcher encodes one tensor map";
  let description = [{
    A stride is a polynomial in the kernel's arguments: a list of terms, each of which is a
    coefficient followed by the numbers of the arguments that it multiplies.
  }];
  let parameters = (ins
    Block_Number<"the pointer that is the map's base">:$argument,
    Block_Number<"the size of an element">:$element_bytes,
    Block_Number<"the span of the swizzle in shared memory">:$swizzle_bytes,
    Block_List<"from the contiguous dimension outwards">:$extents,
    Block_List<"the extents of one copy">:$box,
    AttrParameter<"::mlir::ArrayAttr", "in bytes, of all dimensions but the first">:$strides);
  let genVerifyDecl = 1;
}

def Block_LaunchAttr : Block_Record<"Launch", "launch"> {
  let summary = "How a kernel is launched on a GPU";
  let description = [{
    `--block-distribute` puts it on the module as `block.launch`. A kernel that is persistent, or
    that merges programs, takes the three extents of the user's grid behind its own arguments, and
    is launched on a grid of one axis. A dynamic one then takes the address of a 32-bit counter,
    which it finds and leaves at 0, and which no other running launch may use. With the address 0,
    each block's share is fixed. Tensor maps come last, by value.
  }];
  let parameters = (ins
    Block_Number<"the threads of one block">:$threads,
    Block_NumberOr<0, "dynamic shared memory">:$shared_bytes,
    Block_NumberOr<1, "blocks in a cluster">:$cluster,
    Block_Flag<"whether it needs no more blocks than the device holds at once">:$persistent,
    OptionalParameter<"::mlir::ArrayAttr", "a list of #block.tensor_map">:$tensor_maps,
    Block_NumberOr<0, "as in the schedule">:$waves,
    Block_NumberOr<1, "programs that a block runs at once">:$merged,
    Block_Flag<"as in the schedule">:$dynamic);
  let genVerifyDecl = 1;
}

def Block_SiteAttr : Block_Record<"Site", "site"> {
  let summary = "An access that a checked launch may have to describe";
  let parameters = (ins
    StringRefParameter<"load, store or atomic">:$kind,
    Block_List<"the extents of its block">:$shape,
    Block_Number<"the size of an element">:$element_bytes,
    Block_Number<"the pointer that its addresses derive from, or -1">:$argument,
    AttrParameter<"::mlir::LocationAttr", "its source line">:$location);
}

def Block_HostLaunchAttr : Block_Record<"HostLaunch", "host_launch"> {
  let summary = "How a kernel is launched on the CPU";
  let description = "`--block-lower-to-loops` puts it on the module as `block.host_launch`.";
  let parameters = (ins
    Block_Number<"what one program's blocks take">:$stack_bytes,
    OptionalParameter<"::mlir::ArrayAttr", "a list of #block.site, if launches are checked">:$sites,
    Block_Flag<"whether programs may wait for each other, and so must start in order">:$in_order);
  let genVerifyDecl = 1;
}

#endif // BLOCK_ATTRIBUTES_TD
