; Kernels for LLVM's R600 back end, which between them reach each kind of word that it writes.

declare i32 @llvm.r600.read.tidig.x()
declare void @llvm.r600.group.barrier()
@tile = internal addrspace(3) global [128 x i32] undef

; out[t] = what `steps` in the test computes. It has no loads, so it can run without LLVM's own driver.
define amdgpu_kernel void @steps(ptr addrspace(1) %out, i32 %limit) {
entry:
  %t = call i32 @llvm.r600.read.tidig.x()
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  %seed = mul i32 %t, 2654435761
  store i32 %seed, ptr addrspace(3) %own
  call void @llvm.r600.group.barrier()
  br label %outer
outer:
  %i = phi i32 [0, %entry], [%i.next, %latch]
  %x = phi i32 [%t, %entry], [%x.out, %latch]
  %at = and i32 %x, 127
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %at
  %y = load i32, ptr addrspace(3) %other
  %is.low = icmp sgt i32 %y, 0
  br i1 %is.low, label %inner, label %odd
inner:
  %z = phi i32 [%y, %outer], [%z.next, %inner]
  %z.next = udiv i32 %z, %limit
  %goes.on = icmp ugt i32 %z.next, 1000
  br i1 %goes.on, label %inner, label %latch
odd:
  %turned = call i32 @llvm.fshr.i32(i32 %y, i32 %y, i32 %i)
  %ones = call i32 @llvm.ctpop.i32(i32 %turned)
  %short = ashr i32 %turned, 20
  %float = sitofp i32 %short to float
  %scaled = fmul float %float, -2.75
  %whole = fptosi float %scaled to i32
  %mixed = sub i32 %whole, %ones
  br label %latch
latch:
  %new = phi i32 [%z.next, %inner], [%mixed, %odd]
  %thrice = mul i32 %x, 3
  %x.out = xor i32 %thrice, %new
  %i.next = add i32 %i, 1
  %rounds = and i32 %t, 7
  %is.done = icmp ugt i32 %i.next, %rounds
  br i1 %is.done, label %end, label %outer
end:
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %x.out, ptr addrspace(1) %place
  ret void
}

define amdgpu_kernel void @floats(ptr addrspace(1) %out, ptr addrspace(1) %in, float %s) {
  %t = call i32 @llvm.r600.read.tidig.x()
  %from = getelementptr <4 x float>, ptr addrspace(1) %in, i32 %t
  %v = load <4 x float>, ptr addrspace(1) %from
  %w = load <4 x float>, ptr addrspace(1) %in
  %size = call <4 x float> @llvm.fabs.v4f32(<4 x float> %v)
  %a = fsub <4 x float> %w, %size
  %b = call <4 x float> @llvm.fma.v4f32(<4 x float> %a, <4 x float> %v, <4 x float> <float 1.0, float 0.5, float 3.0, float 7.0>)
  %c = call <4 x float> @llvm.floor.v4f32(<4 x float> %b)
  %d = call <4 x float> @llvm.maxnum.v4f32(<4 x float> %c, <4 x float> %w)
  %e = call <4 x float> @llvm.minnum.v4f32(<4 x float> %d, <4 x float> %a)
  %f = call <4 x float> @llvm.rint.v4f32(<4 x float> %e)
  %g = fdiv <4 x float> %f, %v
  %less = fcmp olt <4 x float> %g, %b
  %h = select <4 x i1> %less, <4 x float> %g, <4 x float> %c
  %x = extractelement <4 x float> %h, i32 0
  %x1 = call float @llvm.sqrt.f32(float %x)
  %x2 = call float @llvm.sin.f32(float %x1)
  %x3 = call float @llvm.cos.f32(float %x2)
  %x4 = call float @llvm.exp2.f32(float %x3)
  %x5 = call float @llvm.log2.f32(float %x4)
  %x6 = call float @llvm.ceil.f32(float %x5)
  %x7 = fmul float %x6, %s
  %x8 = fptoui float %x7 to i32
  %x9 = uitofp i32 %x8 to float
  %result = insertelement <4 x float> %h, float %x9, i32 0
  store <4 x float> %result, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @integers(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n, i64 %wide) {
  %v = load <2 x i32>, ptr addrspace(1) %in
  %a = extractelement <2 x i32> %v, i32 0
  %b = extractelement <2 x i32> %v, i32 1
  %c = call i32 @llvm.ctlz.i32(i32 %a, i1 false)
  %d = call i32 @llvm.cttz.i32(i32 %b, i1 true)
  %e = call i32 @llvm.smin.i32(i32 %c, i32 %n)
  %f = call i32 @llvm.umax.i32(i32 %e, i32 %d)
  %g = call i32 @llvm.smax.i32(i32 %f, i32 %b)
  %h = call i32 @llvm.umin.i32(i32 %g, i32 %a)
  %i = srem i32 %h, %n
  %j = sext i32 %i to i64
  %k = mul i64 %j, %wide
  %l = add i64 %k, %wide
  %m = sub i64 %l, %j
  store i64 %m, ptr addrspace(1) %out
  %byte = getelementptr i8, ptr addrspace(1) %out, i32 %i
  store i8 5, ptr addrspace(1) %byte
  %1 = atomicrmw add ptr addrspace(1) %in, i32 %i monotonic
  %2 = atomicrmw umax ptr addrspace(1) %out, i32 %i monotonic
  %3 = atomicrmw add ptr addrspace(3) @tile, i32 %i monotonic
  %4 = atomicrmw min ptr addrspace(3) @tile, i32 %3 monotonic
  %5 = atomicrmw xchg ptr addrspace(3) @tile, i32 %4 monotonic
  %6 = atomicrmw xor ptr addrspace(3) @tile, i32 %5 monotonic
  %7 = load volatile i16, ptr addrspace(3) @tile
  %8 = trunc i16 %7 to i8
  store volatile i8 %8, ptr addrspace(3) @tile
  ; LLVM leaves a kernel unfinished if it ends in an ALU clause.
  store volatile i32 %6, ptr addrspace(1) %in
  ret void
}
