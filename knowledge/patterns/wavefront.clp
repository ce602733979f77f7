; Culprit's own model. The lost time is the run's, less the mean of the members' work.

(deffacts wavefront
  (model (name "wavefront") (structure "grid") (order 30)
    (fits "openmp_tasks ? joining > 0.2 :
           (streaming > 0.6 && neighbours <= 8 && alike > 0 && meetings < 0.6 * bursts
            && (stagger >= 2 || (answered < 0.3 && feedback == 0) || (ranks == 0 && ordered > 0.9))
            && ((joining > 0.2 && (members > 4 || alike >= 0.5))
                || (alike >= 0.5 && concurrency > 1.1 && (turns >= 1 || meetings >= 1 || (feedback > 0 && alike > 0.9)))))")
    (title "a wavefront over {members:n} members, {depth:n} deep")
    (cost "blocks x block / members + fill and drain + turns + uneven load + handshakes")
    (cost-values "{block.count:n} x {block.mean:s} / {members:n} + {filling:s} + {bubbles - filling:s} + {unevenness:s} + {free.gain:s}")
    (most-gain "unevenness"))

  (event (model "wavefront") (name "block") (steps "block"))
  (event (model "wavefront") (name "starved") (steps "starved"))
  (event (model "wavefront") (name "held") (steps "held"))
  (event (model "wavefront") (name "handshake") (steps "held|overhead"))

  (what-if (model "wavefront") (name "free") (set "calls = 0"))
  (what-if (model "wavefront") (name "even") (set "calls = 0" "even = 1"))
  (what-if (model "wavefront") (name "size") (parameter "block_size") (sweep "block") (doubles 1) (from "1/16") (to "64"))

  (model-metric (model "wavefront") (name "useful") (is "block.total / members"))
  (model-metric (model "wavefront") (name "unevenness") (is "max(free.time - even.time, 0)"))
  (model-metric (model "wavefront") (name "bubbles") (is "max(min(even.time, free.time) - useful, 0)"))
  (model-metric (model "wavefront") (name "sweeps") (is "meetings + 1"))
  (model-metric (model "wavefront") (name "filling") (is "turns >= 1 ? min(bubbles, sweeps * (depth - 1) * block.mean) : bubbles"))

  (branch (model "wavefront") (name "low_efficiency") (lost "span - useful"))
  (branch (model "wavefront") (name "calls") (parent "low_efficiency") (lost "free.gain") (kind "handshake_delay")
    (says "Handing each {block.mean:s} block on to the neighbours delays the front by {free.gain:s} in all, of which {over(held.total, handshake.total):%} is waiting for a neighbour to accept it.")
    (advice "post receives early and send without waiting for the neighbour. If the messages are small, blocks of {max(size.best, 1)} times the size would save about {size.best > 1 && held.total < handshake.total / 2 ? size.gain : 0:s}.")
    (remedy "Handing blocks on at no cost") (frees-cores 1)
    (cause "handshake") (at-call 1) (symptom "starved") (joins "communication" "fine_granularity") (finding "communication")
    (stands-alone "cpu < 0.5 * work || members <= cores"))
  (branch (model "wavefront") (name "load") (parent "low_efficiency") (lost "unevenness") (kind "uneven_load")
    (says "The blocks are uneven, and the front moves at the pace of the slowest: {heaviest:who} works for {load:s}, against a mean of {useful:s}. The longest block takes {block.max:s}, and the mean is {block.mean:s}.")
    (advice "divide the grid so that the blocks take equally long, which would save about {unevenness:s}.")
    (remedy "Evening the blocks out") (cause "block") (symptom "starved") (joins "load_imbalance" "slow_stage" "serial_section" "blocking_call")
    (finding "load_imbalance") (stands-alone "cpu < 0.5 * work || unevenness > 0.25 * useful"))
  (branch (model "wavefront") (name "idle_front") (parent "low_efficiency") (lost "bubbles"))

  (branch (model "wavefront") (name "ends") (parent "idle_front") (lost "filling") (kind "fill_and_drain")
    (says "The front is {depth:n} blocks deep and each member has only {block.count / members / sweeps:n} to a sweep, so {filling:s} goes to filling and draining it.")
    (advice "use blocks of {size.best} times the size, which would save about {size.gain:s}.")
    (remedy "Using smaller blocks") (gain "size.best < 1 ? size.gain : 0")
    (cause "block") (symptom "starved") (joins "load_imbalance" "serial_section") (finding "serial_section"))
  (branch (model "wavefront") (name "turning") (parent "idle_front") (when "turns >= 1") (lost "bubbles - filling") (kind "direction_change")
    (says "The sweep changes direction {turns:n} times, and each time the front drains and fills again, which takes {over(bubbles - filling, turns):s}.")
    (advice "run the sweeps that start from one corner one after another, or use blocks of {size.best} times the size, which would save about {size.gain:s}.")
    (remedy "Using smaller blocks") (gain "size.best < 1 ? size.gain : 0")
    (cause "block") (symptom "starved") (joins "load_imbalance" "serial_section") (finding "serial_section")))
