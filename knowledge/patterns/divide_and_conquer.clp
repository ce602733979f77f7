; Culprit's own model. The lost time is the run's, less an equal share of the work for each seat.

(defglobal
  ; Ranks form a tree only if next to no pair deals outside it.
  ?*tree-likeness* = 0.99
  ; A part that goes down and a result that comes back take no more messages than this between two ranks.
  ?*one-pass-messages* = 4
  ; A tree that is used again and again has at least this share of its busiest edge's messages on every edge,
  ?*even-tree-traffic* = 0.6
  ; and results come back on all but this share of its edges.
  ?*one-way-edges* = 0.3
  ; With no more nodes than this, a tree whose messages are answered could as well be an exchange.
  ?*small-tree* = 4
  ; Most nodes of a tree are leaves, so this share of recursive ones is enough.
  ?*recursive-share* = 0.2
  ; Tasks form a tree if more than this share were made by other tasks.
  ?*nested-share* = 0.5
  ; A tree is lopsided at this many times the depth that its leaves need.
  ?*lopsided-depth* = 2
  ; With this many leaves for each slot, no slot lacks work because they are too few.
  ?*ample-leaves* = 16
  ; This many leaves for each slot balance the load, so more only add cost.
  ?*enough-leaves* = 4
  ; So do this many for each core,
  ?*leaves-per-core* = 8
  ; if they are shorter than this.
  ?*brief-leaf* = 0.001
  ; Making OpenMP tasks costs at most this many times the time in the calls that were seen.
  ?*spawning-over-calls* = 4
  ; A leaf that is this many times the mean is longer than a slow core would make it.
  ?*uneven-leaf* = 1.4)

(deffacts divide-and-conquer
  (model (name "divide_and_conquer") (structure "tree") (order 10)
    (fits (str-cat
      "depth >= 2 && covered > " ?*pattern-covers* " && most_children >= 2 &&"
      " (ranks ? tree_like > " ?*tree-likeness* " && crossing < " ?*rare-crossing*
      " && meetings < " ?*repeated-steps* " + messages"
               " && (messages <= " ?*one-pass-messages* " || (even_traffic > " ?*even-tree-traffic*
               " && one_way < " ?*one-way-edges* " && (answered < " ?*answered-share* " || (neighbours > 2"
               " && nodes > " ?*small-tree* "))))"
             " : recursive >= " ?*recursive-share* " || (openmp_tasks && nested > " ?*nested-share* "))"))
    (title "divide and conquer, which splits the work into {leaves:n} pieces for {seats:n} {units}")
    (cost "work / threads or ranks + splits + merges + uneven pieces + too few pieces + making and awaiting tasks")
    (cost-values "{useful * seats:s} / {seats:n} + {splitting:s} + {merging:s} + {unevenness:s} + {scarcity:s} + {rest:s}")
    (most-gain "span - useful"))

  (event (model "divide_and_conquer") (name "leaf") (steps "leaf"))
  (event (model "divide_and_conquer") (name "split") (steps "split"))
  (event (model "divide_and_conquer") (name "merge") (steps "merge"))
  (event (model "divide_and_conquer") (name "wait") (steps "wait"))
  (event (model "divide_and_conquer") (name "spawn") (steps "overhead"))
  (event (model "divide_and_conquer") (name "long_leaf") (steps "leaf") (longer-than "leaf.mean"))

  (what-if (model "divide_and_conquer") (name "free") (set "calls = 0"))
  (what-if (model "divide_and_conquer") (name "no_merges") (set "calls = 0" "merges = 0"))
  (what-if (model "divide_and_conquer") (name "leaves_only") (set "calls = 0" "merges = 0" "splits = 0"))
  (what-if (model "divide_and_conquer") (name "even") (set "calls = 0" "merges = 0" "splits = 0" "even = 1"))
  (what-if (model "divide_and_conquer") (name "size") (parameter "leaf_size") (sweep "leaf_size") (doubles 1) (to "4096"))

  ; Where most tasks are known only as sums, so is all but their cost.
  (model-metric (model "divide_and_conquer") (name "is_summed") (is (str-cat "folded > " ?*summed-share*)))
  (model-metric (model "divide_and_conquer") (name "each") (is "1 / seats / crowding"))
  (model-metric (model "divide_and_conquer") (name "useful") (is "is_summed ? max(cpu, work - in_calls) / seats : (leaf.total + split.total + merge.total) * each"))
  (model-metric (model "divide_and_conquer") (name "merging") (is "is_summed ? 0 : max(free.time - no_merges.time - merge.total * each, 0)"))
  (model-metric (model "divide_and_conquer") (name "in_splits") (is "is_summed ? 0 : max(no_merges.time - leaves_only.time - split.total * each, 0)"))
  ; A tree that is far deeper than its leaves need has a long chain of splits because they are uneven.
  (model-metric (model "divide_and_conquer") (name "lopsided") (is (str-cat "splits_in_a_row > " ?*lopsided-depth* " * log2(leaves + 1) + 1")))
  (model-metric (model "divide_and_conquer") (name "splitting") (is "lopsided ? 0 : in_splits"))
  (model-metric (model "divide_and_conquer") (name "unevenness") (is "is_summed ? 0 : max(leaves_only.time - even.time, 0) + in_splits - splitting"))
  (model-metric (model "divide_and_conquer") (name "scarcity")
    (is (str-cat
      "is_summed"
      " || leaves > " ?*ample-leaves* " * seats ? 0 : max(min(even.time, leaves_only.time) - leaf.total * each, 0)")))
  (model-metric (model "divide_and_conquer") (name "rest") (is "max(span - useful - merging - splitting - unevenness - scarcity, 0)"))
  (model-metric (model "divide_and_conquer") (name "spawning") (is (str-cat "is_summed || openmp_tasks == 0 ? rest : min(rest, " ?*spawning-over-calls* " * in_calls / seats)")))

  (branch (model "divide_and_conquer") (name "low_efficiency") (lost "span - useful"))
  (branch (model "divide_and_conquer") (name "calls") (parent "low_efficiency") (lost "spawning") (kind "cutoff_too_low")
    (says "The recursion goes on too far: making and joining tasks costs {spawning:s}, for pieces of only {leaf.mean:s}.")
    (advice "stop splitting {log2(max(size.best, 2)):n} levels sooner, so that each piece has {max(size.best, 2):n} times the work.")
    (remedy "Raising the cut-off") (frees-cores 1)
    (cause "spawn") (at-call 1) (joins "fine_granularity" "communication") (finding "fine_granularity")
    (stands-alone (str-cat
      "leaves > " ?*enough-leaves* " * seats || (leaves > " ?*leaves-per-core* " * cores"
      " && leaf.mean < " ?*brief-leaf* ")")))
  (branch (model "divide_and_conquer") (name "idle_seats") (parent "low_efficiency") (lost "span - useful - spawning"))

  (branch (model "divide_and_conquer") (name "root") (parent "idle_seats") (lost "splitting + scarcity") (kind "narrow_root")
    (says "The recursion starts with too little to do in parallel: {splitting >= scarcity:if}the first splits keep{end}{splitting < scarcity:if}having only {leaves:n} pieces keeps{end} the {seats:n} {units} short of work for {splitting + scarcity:s}.")
    (advice (str-cat "split the first levels in parallel or in more parts at once, and into at least {" ?*enough-leaves* " * seats:n} pieces."))
    (remedy "Keeping every {unit} busy from the start")
    (cause "split") (symptom "wait") (joins "serial_section" "load_imbalance" "blocking_call") (finding "serial_section"))
  (branch (model "divide_and_conquer") (name "leaves") (parent "idle_seats") (lost "unevenness") (kind "uneven_splits")
    (says "The splits are uneven: the longest piece takes {leaf.max:s} against a mean of {leaf.mean:s}, and the deepest comes after {splits_in_a_row:n} splits in a row.")
    (advice "split nearer the middle, or go on splitting large parts whatever their depth.")
    (remedy "Splitting evenly")
    (cause "long_leaf") (symptom "wait") (joins "load_imbalance" "serial_section" "blocking_call") (finding "load_imbalance")
    (stands-alone (str-cat "cpu < " ?*computing-share* " * work || leaf.max > " ?*uneven-leaf* " * leaf.mean")))
  (branch (model "divide_and_conquer") (name "parents") (parent "idle_seats") (lost "rest - spawning") (kind "blocked_parents")
    (says "Threads wait for their own children while other tasks are ready, which costs {rest - spawning:s}.")
    (advice "run one part in the parent in place of making it a task, or wait once, with a taskgroup around the whole recursion.")
    (remedy "Letting any thread take any task")
    (cause "wait") (at-call 1) (symptom "wait") (joins "serial_section" "load_imbalance") (finding "load_imbalance"))
  (branch (model "divide_and_conquer") (name "merges") (parent "idle_seats") (lost "merging") (kind "costly_merges")
    (says "The merges are costly: the last takes {merge.max:s}, on only one of the {seats:n} {units}.")
    (advice "merge the top levels in parallel, or all parts in one pass.")
    (remedy "Merging on every {unit}")
    (cause "merge") (symptom "wait") (joins "serial_section" "load_imbalance" "blocking_call") (finding "serial_section")))
