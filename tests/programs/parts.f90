! Divides a sum into one part for each processor, and relies on a thread for each part.
program parts_of_a_sum
    use omp_lib
    implicit none
    integer :: parts, done, item
    parts = omp_get_num_procs()
    done = 0
    !$omp parallel reduction(+:done) private(item)
    do item = omp_get_thread_num(), 5999, parts
        done = done + 1
    end do
    !$omp end parallel
    print '(i0)', done
end program
