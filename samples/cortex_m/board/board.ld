/* One program in 16 MiB of RAM, on the boards that the script `run` lists.
   Link with -Wl,--defsym=VECTORS_START=...,--defsym=RAM_START=..., as `run --link-flag CPU` prints it. */
MEMORY {
  VECTORS : ORIGIN = VECTORS_START, LENGTH = 1K
  RAM : ORIGIN = RAM_START, LENGTH = 16M
}
ENTRY(reset)
PHDRS {
  vectors PT_LOAD;
  code PT_LOAD;
  data PT_LOAD;
}
SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > VECTORS : vectors
  .text : { *(.text*) KEEP(*(.init)) KEEP(*(.fini)) *(.rodata*) *(.ARM.extab*) } > RAM : code
  /* For --weights-section .weights. A real board would name its external flash here. */
  .weights : { *(.weights) } > RAM
  .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; } > RAM
  .init_array : { __init_array_start = .; KEEP(*(SORT(.init_array*))) __init_array_end = .; } > RAM : data
  .data : { *(.data*) } > RAM
  .bss : { __bss_start__ = .; *(.bss*) *(COMMON) __bss_end__ = .; } > RAM
  . = ALIGN(8);
  end = .;
  __end__ = .;
  __stack = ORIGIN(RAM) + LENGTH(RAM);
}
