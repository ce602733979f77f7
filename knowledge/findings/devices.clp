; Why a GPU waits. `part` names the GPU if it is only one, `seats` counts them, and `waited` is the time lost on each.

(defglobal
  ; Of the run. Some transfers depend on the last kernel before them, so that nothing can overlap them.
  ?*least-exposed-share* = 0.15)

(deffunction the-gpus (?c)
  (if (neq (slot-of ?c part) "") then (return (slot-of ?c part)))
  (str-cat (count (slot-of ?c seats)) " GPUs"))

(deffunction gpus-do (?c ?one ?many)
  (str-cat (the-gpus ?c) " " (plural (slot-of ?c seats) ?one ?many)))

(deffunction for-how-long (?c)
  (str-cat (seconds (slot-of ?c waited)) (plural (slot-of ?c seats) "" " each")))

(defrule device-is-starved
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "starved") (pattern ?pattern) (call ?call) (function ?function))
  =>
  (bind ?words (switch ?pattern
    (case "loading" then (create$ "while the host loads data" "Loading the next batch meanwhile" "The host is in:"
      (str-cat "load batches in the background: give the DataLoader num_workers above 0, or more of them, with pin_memory=True "
               "and persistent_workers=True. If it has a worker for each core, make each sample cheaper to read.")))
    (case "sync" then (create$ (str-cat "after the host synchronises with " (plural (slot-of ?c seats) "it" "them")
                                        (either (eq ?call "") "" (str-cat " in " ?call)))
      "Letting the host run ahead" "The queue runs empty, and the host's next work is not overlapped, after:"
      (str-cat "do without that synchronisation. Keep values on the GPU (.item(), .cpu(), printing a tensor or testing one in an 'if' "
               "all wait for it), read them only every few steps, or wait on an event where the result is needed.")))
    (case "launches" then (create$
      (str-cat "between launches that are too small: a kernel takes " (seconds (slot-of ?c work-each)) ", and the gap after it "
               (seconds (slot-of ?c cost-each)))
      "Launching them all at once" "The host cannot launch as fast as the GPU works. Its time goes to:"
      (str-cat "launch fewer and larger kernels: use a larger batch, fuse operators (torch.compile, a fused optimizer), or replay "
               "a CUDA graph. A profiler slows launches, so first check that a step is as long without it.")))
    (default (create$ (either (or (eq ?pattern "scattered") (= (slot-of ?c is-outside) 1)) "while the host runs other code"
                              (str-cat "while the host is in " (either (eq ?call "") "" (str-cat ?call ", under ")) ?function))
      "Taking that off the host's path" "The host launches nothing while it is in:"
      (str-cat (either (or (has ?call "Malloc") (has ?call "Free"))
                       "allocate once and reuse the memory. With PyTorch, do not call empty_cache(), and keep tensors' sizes steady."
                       "move that work to the GPU or to another thread or process, or launch the next kernels before it.")
               (either (or (= (slot-of ?c is-outside) 1) (has ?function "Step"))
                       " Mark it with record_function or an NVTX range, or profile with_stack=True, to see what it is." ""))))))
  (assert (finding (candidate ?id) (kind "starved_device") (rule "device-is-starved")
    (summary (str-cat (gpus-do ?c "is" "are") " idle " (nth$ 1 ?words) "."))
    (remedy (nth$ 2 ?words))
    (explanation (str-cat (gpus-do ?c "has" "have") " nothing to do for " (for-how-long ?c) "."))
    (lead-in (nth$ 3 ?words))
    (advice (nth$ 4 ?words)))))

(defrule small-transfers-may-have-to-wait
  (declare (salience 1))
  (run (span ?span))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "exposed") (pattern ~"pageable") (gain ?gain&:(< ?gain (* ?*least-exposed-share* ?span))))
  =>
  (dismiss ?worthwhile "That much is usual, since a step's last transfer has no kernel left to run beside."))

(defrule transfer-is-exposed
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "exposed") (pattern ?pattern) (inferred ?is-alone))
  =>
  (bind ?words (switch ?pattern
    (case "pageable" then (create$ "Copies of pageable memory block the host, and overlap no kernel." "Copying beside the kernels"
      "copy from pinned memory (pin_memory=True, cudaMallocHost) with non_blocking=True, on a stream of its own."))
    (case "pinned" then (create$ "Copies from or to the host overlap no kernel." "Copying beside the kernels"
      "start each copy a step early, on a stream of its own, or keep that data on the GPU."))
    (default (create$ "Communication between ranks is not overlapped with any kernel." "Overlapping it"
      (str-cat "start collectives earlier and wait for them later (async_op=True, smaller DDP buckets, FSDP's prefetching), or "
               "send less (no_sync() while accumulating gradients, or 16-bit ones)."
               (either (= ?is-alone 1) " This rank may also be waiting for a slower one: give the folder with all ranks' traces." ""))))))
  (assert (finding (candidate ?id) (kind "no_overlap") (rule "transfer-is-exposed")
    (summary (nth$ 1 ?words))
    (remedy (nth$ 2 ?words))
    (explanation (str-cat (gpus-do ?c "runs" "run") " no kernel for " (for-how-long ?c) " because of that."))
    (lead-in "It is started in:")
    (advice (nth$ 3 ?words)))))

(defrule device-straggles
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "straggler") (pattern ?pattern) (who ?who) (how-many ?many) (in-job ?in-job)
                   (load ?load) (next-load ?usual) (waited ?waited) (symptom-place ?collective))
  =>
  (bind ?is-fixed (eq ?pattern "fixed"))
  (assert (finding (candidate ?id) (kind "load_imbalance") (rule "device-straggles")
    (summary (if ?is-fixed
      then (str-cat (either (= ?in-job 1) (str-cat (capital ?who) (plural ?many " straggles" " straggle")) (gpus-do ?c "straggles" "straggle"))
                    ": " (plural (slot-of ?c seats) "its" "their") " kernels take " (seconds ?load) ", and the others' " (seconds ?usual) ".")
      else "The GPUs wait for a different straggler each time."))
    (remedy "Sharing the work evenly")
    (explanation (str-cat "The others wait " (seconds ?waited) " each in " ?collective "."))
    (lead-in (either ?is-fixed "The excess is in:" "Their work is in:"))
    (advice (either ?is-fixed
      (str-cat "give that rank or stage less: fewer layers, or a smaller share of each batch. If its work is the same as the others', "
               "its GPU is slower: check its clocks and temperature with nvidia-smi or rocm-smi.")
      "give each rank the same work in each step, as by grouping samples of one length, or accumulate gradients over more batches.")))))

(defrule judge-device-waste
  (judging (wall ?span))
  ?loss <- (loss (state ?state&"starved"|"ranks"|"exposed"|"launch-latency"|"unlaunched"|"warm-up"))
  =>
  (bind ?words (switch ?state
    (case "warm-up" then (create$ TRUE "The trace starts with a warm-up" "That takes the same time in a longer run."))
    (case "launch-latency" then (create$ (< (slot-of ?loss seconds) (* ?*notable-share* ?span)) "A GPU is idle between kernels that are already launched"
      "Each takes a few microseconds to start. Fewer and larger kernels would spare that."))
    (case "exposed" then (create$ (or (< (slot-of ?loss seconds) (* ?*least-exposed-share* ?span)) (any-factp ((?f finding)) TRUE))
      "A GPU is in collectives and runs no other kernel"
      "Overlapping them would gain little: there are too few kernels, or the step waits for something else."))
    (case "ranks" then (create$ FALSE "GPUs wait for one another" "No fix that Culprit knows wins that back in the replay."))
    (case "unlaunched" then (create$ FALSE "A GPU is idle" "The trace does not say what its next operation waited for. Trace the CPU's calls too."))
    (default (create$ (any-factp ((?f finding)) TRUE) (str-cat "A GPU waits for its host" (in-place ?loss))
      "That has several causes, and no one fix wins it back in the replay."))))
  (judge-loss ?loss ?span (nth$ 1 ?words) (nth$ 2 ?words) (nth$ 3 ?words)))
