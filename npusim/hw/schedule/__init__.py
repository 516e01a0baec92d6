"""Cuts a stream's steps into the work of each unit. Nothing here knows the time.

An operation is cut like this. Each level is one table for the whole stream, as `npusim.hw.tables` describes.

    operation                                                            operations.py
      blocks of the result, of the size that the registers name          blocks.py
        passes, one for each slice of the IFM's depth and sub-kernel     passes.py
          a Fetch for each band of rows that the input buffer lacks      fetches.py
          a Job for the MAC array, or in the last pass one a cell        jobs.py
            the part of the weight streams that the job takes            weights.py
        a Piece for each half output buffer of a finished cell           pieces.py
          the operands that go straight to the output unit for it        streamed.py

A *band* is the rows of a block whose input arrives together. A *cell* is the part of a band whose accumulators are
finished together. On the U55 and U65 a block is one band and one cell.

`kernels.py` joins the tables into the records that the units are handed, which are in `tasks.py`. `rates.py` says for
how many cycles each keeps its unit busy, and `copies.py` cuts DMA transfers. Start at `schedule.py`.
"""
